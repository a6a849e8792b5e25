/* Compiled as strict C99, to prove that the header is. window_test.cpp tests what it does. */
#include <utilyze/utilyze.h>

void record_one_mark(void) {
  utilyze_start();
  utilyze_mark("here");
  utilyze_stop();
}
