/* The kernel without Python, for emulated_arm.py: arm_runner DESCRIPTOR ADDRESS BYTES
 *
 * It maps the tests' memory at the address that it has for them, so their tables run as they are.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "jobs.h"

static const struct {
    const char *name;
    size_t size;
    Run run;
} KINDS[] = {
    {"convolve", sizeof(Conv), run_conv},
    {"normalize", sizeof(Norm), run_norm},
    {"attend", sizeof(Attention), run_attention},
    {"convolve_whole", sizeof(WholeConv), run_convolve_whole},
    {"fit", sizeof(Fit), run_fit},
    {"recur", sizeof(Recurrence), run_recur},
    {"transform", sizeof(Operation), run_transform},
    {"dot", sizeof(Dots), run_dot},
};

int main(int count, char **arguments) {
    void *base = (void *)atol(arguments[2]);
    const int file = atoi(arguments[1]);
    if (mmap(base, atol(arguments[3]), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != base)
        return perror("mmap"), 1;
    setlinebuf(stdout);
    find_isas();
    for (int n = 0; n < isa_count; n++) printf("%s:%d ", isas[n]->name, isas[n]->lanes);
    puts("");

    char name[32];
    size_t table, bytes;
    int isa, threads;
    while (scanf("%31s %d %zu %zu %d", name, &isa, &table, &bytes, &threads) == 5) {
        int failed = 1;
        for (size_t n = 0; n < sizeof KINDS / sizeof *KINDS; n++)
            if (!strcmp(name, KINDS[n].name))
                failed = run_jobs(isas[isa], KINDS[n].run, (const char *)table, bytes,
                                  KINDS[n].size, threads, "");
        puts(failed ? "failed" : "done");
    }
}
