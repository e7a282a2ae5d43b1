/* The kernel maps a library's code in large pieces, but never past the end of a segment. With the
   code that most programs never run in a segment of its own, they never map it. */
SECTIONS {
  .text.seldom ALIGN(0x1000) : {
    *(.text.*opnew_throw* .text.*opnew_unwind* .text.*gimli* .text.*hashbrown* .text.*3fmt*
      .text.*7regions* .text.*7foreign5glibc* .text.*8deepbind* .text.*9bad_alloc* .text.*8separate*
      .text.*5modes* .text.*6report*)
  }
}
INSERT AFTER .gcc_except_table;
