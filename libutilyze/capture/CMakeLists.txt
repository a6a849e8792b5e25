add_library(utilyze_capture STATIC
  activity/activity_collector.cpp
  activity/activity_kinds.cpp
  activity/buffer_pool.cpp
  activity/lent_buffers.cpp
  activity/range_pairs.cpp
  activity/takeover_watch.cpp
  blocks.cpp
  burst_scheduler.cpp
  bursts/burst_plan.cpp
  bursts/burst_work.cpp
  bursts/detacher.cpp
  bursts/whole_steps.cpp
  clocks/clock_collector.cpp
  clocks/usage_watch.cpp
  collectors.cpp
  controller.cpp
  core/context_table.cpp
  core/disk_writer.cpp
  core/exit_order.cpp
  core/frame_table.cpp
  core/helper_process.cpp
  core/kept_runs.cpp
  core/kernel_catalog.cpp
  core/launch_hooks.cpp
  core/live_file.cpp
  core/recorder.cpp
  core/segments.cpp
  core/window.cpp
  exact/exact_collector.cpp
  exact/launch_selector.cpp
  exact/measured_device.cpp
  exact/measurement_join.cpp
  launches/call_log.cpp
  launches/local_memory.cpp
  nccl/collective_collector.cpp
  nccl/groups.cpp
  nccl/plugin_slot.cpp
  nccl/standstill.cpp
  on_demand.cpp
  pytorch/autograd.cpp
  pytorch/caching_allocator.cpp
  pytorch/generated_code.cpp
  pytorch/module_tree.cpp
  pytorch/operator_calls.cpp
  pytorch/operator_sites.cpp
  request_server.cpp
  sampled/decode_budget.cpp
  sampled/device_sampler.cpp
  sampled/sample_checks.cpp
  sampled/sample_stream.cpp
  sampled/launch_pacer.cpp
  sampled/sample_collector.cpp
  sampled/sampler_link.cpp
  sampled/sampler_messages.cpp
  sampled/sampler_process.cpp
  session.cpp
  stacks/allocation_table.cpp
  stacks/host_sampler.cpp
  stacks/launching_threads.cpp
  stacks/library_watch.cpp
  stacks/native_stacks.cpp
  stacks/stack_collector.cpp
  stacks/stack_finder.cpp
  stacks/work_stacks.cpp
  stalls/cubin.cpp
  stalls/line_table.cpp
  stalls/module_lines.cpp
  stalls/ptx_calls.cpp
  stalls/source_lines.cpp
  stalls/stall_collector.cpp
  stalls/triton_cache.cpp
  threads/python_stacks.cpp
  threads/thread_collector.cpp
  threads/thread_log.cpp
  threads/thread_probe.cpp
  threads/thread_watch.cpp
  tracer.cpp)
target_compile_definitions(utilyze_capture PRIVATE UTILYZE_VERSION="${PROJECT_VERSION}")
target_link_libraries(utilyze_capture PUBLIC utilyze_inspect utilyze_nvidia utilyze_settings)

# The injected library exports only its entry points and needs only glibc. It stays loaded after a
# dlclose, because its threads and its exit handler still need its code.
add_library(utilyze MODULE entry_points.cpp nccl/plugin.cpp)
target_link_libraries(utilyze PRIVATE utilyze_capture)
target_link_options(utilyze PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                                    "LINKER:-z,nodelete" "LINKER:--gc-sections")
set_target_properties(utilyze PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# The library looks for it in its own folder.
add_executable(utilyze-sampler sampler/main.cpp sampler/sampler_server.cpp)
target_link_libraries(utilyze-sampler PRIVATE utilyze_capture)
set_target_properties(utilyze-sampler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
add_dependencies(utilyze utilyze-sampler)

if(NOT UTILYZE_SANITIZE)
  target_link_options(utilyze PRIVATE -static-libstdc++ -static-libgcc "LINKER:-z,defs")
endif()
