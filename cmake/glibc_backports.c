/* What the code or its libraries call and glibc 2.28 lacks. Only a portable build has it. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* GoogleMock refers to it, from glibc 2.32. To say "perhaps not" is always safe. */
char __libc_single_threaded = 0;

/* From glibc 2.30. */
pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

/* libevent refers to these two, which came with glibc 2.36. Like those, they cannot fail. */
void arc4random_buf(void* buffer, size_t size) {
  for (size_t filled = 0; filled < size;) {
    const ssize_t got = getrandom((char*)buffer + filled, size - filled, 0);
    if (got > 0) {
      filled += (size_t)got;
    } else if (errno != EINTR) {
      abort();
    }
  }
}

uint32_t arc4random(void) {
  uint32_t value = 0;
  arc4random_buf(&value, sizeof value);
  return value;
}
