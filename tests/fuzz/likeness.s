# A small library with some of the runtime's symbols, from which fuzzing of ELF files starts.
        .text
        .globl _Z11GCMarkPhasev, gHeapSizeParameters, globalHeapBase
        .type _Z11GCMarkPhasev, @function
_Z11GCMarkPhasev:
        mov (%rdi), %rax
        push %rbx
        pop %rbx
        ret
        .size _Z11GCMarkPhasev, . - _Z11GCMarkPhasev
        .section .rodata
        .string "Run out of store - interrupting threads"
        .data
gHeapSizeParameters:
globalHeapBase:
        .quad 0
