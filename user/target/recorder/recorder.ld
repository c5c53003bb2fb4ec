/* One read-only, position-independent image, which nothing relocates or initialises. */
SECTIONS
{
    .text 0 : { KEEP(*(.directory)) *(.text .text.*) *(.rodata .rodata.*) }
    .eh_frame : { recorder_eh_frame = .; KEEP(*(.eh_frame)) LONG(0) . = ALIGN(8); }
    unwind_index = .; /* follows the image in the process */
    .unwanted : { *(.data .data.* .bss .bss.* COMMON .got .rela.*) }
    /DISCARD/ : { *(.note.* .comment) }
}
ASSERT(SIZEOF(.unwanted) == 0, "the recorder may have no variables and no relocations")
