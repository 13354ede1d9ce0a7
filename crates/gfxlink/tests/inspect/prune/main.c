/* Uses each unit, and the data and unwind tables that lie beyond the bundles. */

#include <execinfo.h>
#include <stdio.h>

const char *name_a(void), *name_b(void), *name_c(void);
static __thread int in_thread = 3;
int in_data = 4, in_bss[5000];

int main(void) {
    void *frames[2];
    in_bss[4999] += in_thread + in_data;
    printf("main %s%s%s %d %d\n", name_a(), name_b(), name_c(), in_bss[4999], backtrace(frames, 2));
}
