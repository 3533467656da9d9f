use crate::{lift, run, shader};

/// What each lane has in `%9` after the body, which starts with its dword in `%3`.
fn lanes(header: &str, body: &str, dwords: &[u32]) -> Vec<Option<u32>> {
    let body = format!(
        "32 %3 = @load_ssbo (%1, %2) (access=none, align_mul=4, align_offset=0)
        {body}
        @store_ssbo (%9, %1, %2) (wrmask=x, access=none, align_mul=4, align_offset=0)"
    );
    run(&shader(header, &body), dwords)[..8].to_vec()
}

#[test]
fn lanes_part_at_a_selection_and_meet_after_it() {
    let body = "1 %4 = ine %3, %900 (0x1)
        if %4 {
            block b1:
            32 %5 = @ballot (%4)
        } else {
            block b2:
            32 %6 = @reduce (%0) (reduction_op=iadd, cluster_size=0)
        }
        block b3:
        32 %7 = phi b1: %5, b2: %6
        32 %8 = @reduce (%900 (0x1)) (reduction_op=iadd, cluster_size=0)
        32 %9 = iadd %7, %8";
    let (apart, together) = (0b1101_0111 + 8, 3 + 5 + 8);
    let expected = [apart, apart, apart, together, apart, together, apart, apart];
    assert_eq!(lanes("", body, &[0, 0, 0, 1, 0, 1, 0, 0]), expected.map(Some));
}

#[test]
fn a_lane_that_leaves_a_loop_takes_no_part_in_later_rounds() {
    let body = "32 %4 = load_const (0x0)
        loop {
            block b1:
            32 %5 = phi b0: %4 (0x0), b4: %7
            32 %9 = phi b0: %4 (0x0), b4: %10
            1 %6 = uge %5, %3
            if %6 {
                block b2:
                break
            } else {
                block b3:
            }
            block b4:
            32 %7 = iadd.nuw %5, %900 (0x1)
            32 %8 = @reduce (%900 (0x1)) (reduction_op=iadd, cluster_size=0)
            32 %10 = iadd %9, %8
        }
        block b5:";
    assert_eq!(lanes("", body, &[0, 1, 2, 3, 3, 0, 0, 0]), [0, 4, 7, 9, 9, 0, 0, 0].map(Some));
}

#[test]
fn phis_of_one_block_all_read_before_any_is_written() {
    let body = "loop {
            block b1:
            32 %9 = phi b0: %3, b4: %4
            32 %4 = phi b0: %0, b4: %9
            1 %5 = ult %4, %9
            if %5 {
                block b2:
                break
            } else {
                block b3:
            }
            block b4:
        }
        block b5:";
    assert_eq!(lanes("", body, &[4, 4, 4, 4, 9, 4, 4, 4]), [4, 4, 4, 4, 9, 5, 6, 7].map(Some));
}

#[test]
fn a_value_from_no_lane_or_from_beyond_a_buffer_is_open() {
    let shuffled = lanes("", "32 %9 = @shuffle_down (%0, %901 (0x2))", &[0; 8]);
    assert_eq!(shuffled, [Some(2), Some(3), Some(4), Some(5), Some(6), Some(7), None, None]);
    let loaded = lanes("", "32x2 %4 = @load_ssbo (%1, %2)\n32 %9 = mov %4.y", &[5; 8]);
    assert_eq!(loaded[6..], [Some(5), None]);
}

#[test]
fn an_open_value_that_is_not_chosen_does_no_harm() {
    let body = "32 %4 = udiv %901 (0x2), %3
        1 %5 = uge %3, %900 (0x1)
        32 %9 = bcsel %5, %4, %0";
    assert_eq!(lanes("", body, &[1, 2, 0, 0, 0, 0, 0, 3]), [2, 1, 2, 3, 4, 5, 6, 0].map(Some));
}

#[test]
fn shared_memory_needs_only_a_fence_within_a_subgroup() {
    let body = "@store_shared (%0, %2) (base=0, wrmask=x, align_mul=4, align_offset=0)
        @barrier (execution_scope=NONE, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)
        32 %9 = @load_shared (%2) (base=4, align_mul=4, align_offset=0)";
    assert_eq!(lanes("shared_size: 36", body, &[9; 8]), [1, 2, 3, 4, 5, 6, 7, 0].map(Some));
}

#[test]
fn all_lanes_finish_one_atomic_before_any_starts_the_next() {
    let body = "32 %4 = load_const (0x20)
        32 %5 = @ssbo_atomic (%1, %4 (0x20), %900 (0x1)) (access=none, atomic_op=iadd)
        32 %9 = @ssbo_atomic (%1, %4 (0x20), %3) (access=none, atomic_op=ior)";
    assert_eq!(lanes("", body, &[0; 9]), [Some(8); 8]);
}

#[test]
fn masks_are_as_wide_as_the_subgroups_that_the_api_reports() {
    let body = "32 %9 = @load_subgroup_gt_mask";
    assert_eq!(lanes("", body, &[0; 8])[3], Some(0xf0));
    assert_eq!(lanes("api_subgroup_size: 32", body, &[0; 8])[3], Some(0xffff_fff0));
}

#[test]
fn values_lead_back_to_their_lines() {
    let text = shader("", "32x2 %3 = @load_ssbo (%1, %2)\n32x2 %4 = imul %3, %3.yx");
    let line = text.lines().position(|line| line.contains("imul")).unwrap();
    let lifted = lift(&text, &[0; 9]).unwrap();
    let lines: Vec<_> = lifted.results(line).iter().map(|&value| lifted.line_of(value)).collect();
    assert_eq!(lines, [Some(line); 2]);
    assert!(lifted.results(0).is_empty());
}
