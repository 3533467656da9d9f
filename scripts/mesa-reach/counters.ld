/* Gathers all counters on pages of their own, whatever the size of a page. */
SECTIONS {
    .reach (NOLOAD) : ALIGN(64K) {
        HIDDEN(reach_start = .);
        *(.bss.__gcov0.* .bss.reach_counters)
        . = ALIGN(64K);
        HIDDEN(reach_end = .);
    }
} INSERT BEFORE .bss;
