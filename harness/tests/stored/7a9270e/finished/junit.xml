<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="spirv-assay" tests="9" skipped="0" failures="8" errors="0">
    <testsuite name="builtin" tests="9" skipped="0" errors="0" failures="8">
        <testcase name="atomiciadd" classname="builtin">
            <failure message="new: OpAtomicIAdd gives 0x00000001 (1), where the specification allows 0x00000000 (0).">instruction: %14 = OpAtomicIAdd
invocation:  (0, 0, 0)
operands:    0x00000001 (1), 0x00000000 (0), 0x00000001 (1)
allowed:     0x00000000 (0)
got:         0x00000001 (1), at byte 4 of `out`
rule:        OpAtomicIAdd combines its operand with the write before it in the location&apos;s order (SPIR-V 3.3.18)

See findings/atomiciadd/report.md</failure>
        </testcase>
        <testcase name="convertftos-f32-i32-sat-nan" classname="builtin">
            <failure message="new: OpConvertFToS from f32 to u32 with saturation for NaN input gives 0x80000000 (2147483648), where the specification allows 0x00000000 (0).">instruction: %4 = OpConvertFToS
invocation:  (0, 0, 0)
operands:    0x7fc00000 (NaN)
allowed:     0x00000000 (0)
got:         0x80000000 (2147483648), at byte 0 of `outputs`
rule:        OpConvertFToS rounds toward zero, then clamps to the integer&apos;s range, and NaN gives 0 (SPIR-V 3.3.11)

See findings/convertftos-f32-i32-sat-nan/report.md</failure>
        </testcase>
        <testcase name="crash-gathering-vector-assertion-moves" classname="builtin">
            <failure message="new: OpCompositeConstruct: the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed.">the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed

See findings/crash-gathering-vector-assertion-moves/report.md</failure>
        </testcase>
        <testcase name="refused-unknown-capability-uniformdecoration" classname="builtin">
            <failure message="new: A store: a valid module was refused: unknown capability UniformDecoration.">a valid module was refused: unknown capability UniformDecoration

See findings/refused-unknown-capability-uniformdecoration/report.md</failure>
        </testcase>
        <testcase name="add-one.case" classname="builtin" time="0.001"/>
        <testcase name="convert-sat-nan-not-zero.case" classname="builtin" time="0.000">
            <failure message="Fail: mismatch">1 of 1 values are wrong: byte 0 of `out` holds 0x80000000 (2147483648), not 0x00000000 (0)
`out` holds 2147483648 at byte 0, which is not 0</failure>
        </testcase>
        <testcase name="identity-vector-crash.case" classname="builtin" time="0.000">
            <failure message="Crash: crash">the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed</failure>
        </testcase>
        <testcase name="uniform-atomic-inclusive-offset.case" classname="builtin" time="0.000">
            <failure message="Fail: mismatch">1 of 2 values are wrong: byte 4 of `out` holds 0x00000001 (1), not 0x00000000 (0)
`out` holds 1 at byte 4, which is not 0</failure>
        </testcase>
        <testcase name="uniform-decoration-rejected.case" classname="builtin" time="0.000">
            <failure message="Fail: rejected">a valid module was refused: unknown capability UniformDecoration</failure>
        </testcase>
    </testsuite>
</testsuites>
