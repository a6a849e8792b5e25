// `utilyze-report` in a wheel, which cannot hold a symbolic link. It starts the `utilyze` that lies
// beside it, under this name.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char path[PATH_MAX + sizeof "utilyze"];
  if (argc > 0 && realpath((const char*)getauxval(AT_EXECFN), path) != NULL) {
    strcpy(strrchr(path, '/') + 1, "utilyze");
    argv[0] = "utilyze-report";
    execv(path, argv);
  }
  perror("utilyze-report: cannot start the utilyze that belongs beside it");
  return 2;
}
