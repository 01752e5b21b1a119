// Prints the nanoseconds that a call of probed() takes, with or without a uprobe on it.
#include <stdio.h>
#include <time.h>

#define CALLS 200000

// It begins with a push, which the kernel emulates, as it does the instructions that we probe.
void probed(void);
__asm__(".text; .globl probed; .type probed, @function; probed: push %rbp; pop %rbp; ret;"
        ".size probed, . - probed");

static double cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void)
{
    double began = cpu_ns();

    for (int i = 0; i < CALLS; i++)
        probed();
    printf("%f\n", (cpu_ns() - began) / CALLS);
    return 0;
}
