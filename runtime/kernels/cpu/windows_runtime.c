/* All that the kernel needs of MinGW's runtime, which Zig would take two minutes to build. */
#if defined(_WIN32)
/* Windows grows a stack one page at a time. So a function with a large frame first calls this,
 * with the frame's size in rax, to touch each of its pages in turn. It keeps every register. */
__asm__(".globl ___chkstk_ms\n"
        "___chkstk_ms: push %rcx; push %rax; lea 24(%rsp), %rcx\n"
        "1: sub $4096, %rcx; test %al, (%rcx); sub $4096, %rax; jg 1b\n"
        "pop %rax; pop %rcx; ret");
#endif
