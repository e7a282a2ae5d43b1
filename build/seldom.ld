/* The kernel maps a library's code 64 KiB at a time. With the code that most programs never run in
   one place, a process that only allocates never maps it. */
SECTIONS {
  .text.seldom : {
    *(.text.*opnew_throw* .text.*opnew_unwind* .text.*gimli* .text.*hashbrown* .text.*3fmt*
      .text.*7regions* .text.*7foreign* .text.*5modes* .text.*6report*)
  }
}
INSERT AFTER .text;
