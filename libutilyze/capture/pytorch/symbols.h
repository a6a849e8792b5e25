// Finds the functions of a library that the application has loaded.
#pragma once

#include <dlfcn.h>

namespace utilyze::capture {

template <class Function>
bool find_function(void* library, const char* name, Function*& out) {
  out = reinterpret_cast<Function*>(dlsym(library, name));
  return out != nullptr;
}

}  // namespace utilyze::capture
