/* The kernel maps a library's code in large pieces, but never past the end of a segment. With the
   code that most programs never run in a segment of its own, they never map it. What a throw runs
   lies together, so that the first one takes few page faults. */
SECTIONS {
  .text.seldom ALIGN(0x1000) : {
    *(.text.*opnew_throw* .text.*opnew_unwind* .text.*gimli* .text.*3elf6finder* .text.*3elf8contents*)
    *(.text.*hashbrown* .text.*3fmt* .text.*7regions* .text.*7foreign5glibc* .text.*7handles*
      .text.*9bad_alloc* .text.*8catching* .text.*7failure* .text.*9operators7runtime*
      .text.*3elf5scope* .text.*8separate* .text.*5modes* .text.*6report* .text.*5usage*
      .text.*6malloc4info* .text.*11move_sparse* .text.*17or_after_draining*)
  }
}
INSERT AFTER .gcc_except_table;

/* The first throw's tables lie in pages that start-up has touched, and large tables go last. */
SECTIONS {
  .bss.throw : { *(.bss.*opnew_throw4fast*) }
}
INSERT BEFORE .bss;

SECTIONS {
  .bss.large : {
    *(.bss.*7startup4LIST*)
    *(.bss.*4lock5WORDS* .bss.*5STORE* .bss.*7SHELVES* .bss.*4ROOT* .bss.*9UNSETTLED* .bss.*7RESERVE*)
  }
}
INSERT AFTER .bss;
