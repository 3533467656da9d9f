<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="spirv-assay" tests="11" skipped="5" failures="5" errors="0">
    <testsuite name="builtin" tests="11" skipped="5" errors="0" failures="5">
        <testcase name="convertftos-f32-i32-sat-nan" classname="builtin">
            <failure message="new: OpConvertFToS from f32 to i32 with saturation for NaN input gives 0x80000000 (-2147483648), where the specification allows 0x00000000 (0).">instruction: %4 = OpConvertFToS
invocation:  (0, 0, 0)
operands:    0x7fc00000 (NaN)
allowed:     0x00000000 (0)
got:         0x80000000 (-2147483648), at byte 0 of `outputs`
rule:        OpConvertFToS rounds toward zero, then clamps to the integer&apos;s range, and NaN gives 0 (SPIR-V 3.3.11)

See findings/convertftos-f32-i32-sat-nan/report.md</failure>
        </testcase>
        <testcase name="crash-gathering-vector-assertion-moves" classname="builtin">
            <failure message="new: OpCompositeConstruct: the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed.">the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed

See findings/crash-gathering-vector-assertion-moves/report.md</failure>
        </testcase>
        <testcase name="refused-unknown-capability-uniformdecoration" classname="builtin">
            <skipped message="known: A store: a valid module was refused: unknown capability UniformDecoration.">a valid module was refused: unknown capability UniformDecoration

See findings/refused-unknown-capability-uniformdecoration/report.md</skipped>
        </testcase>
        <testcase name="gone" classname="builtin">
            <skipped message="not seen: "></skipped>
        </testcase>
        <testcase name="crash.case" classname="builtin" time="[TIME]">
            <failure message="Crash: crash">the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed</failure>
        </testcase>
        <testcase name="known.case" classname="builtin" time="[TIME]">
            <skipped message="ExpectedFail: rejected">a valid module was refused: unknown capability UniformDecoration</skipped>
        </testcase>
        <testcase name="right.case" classname="builtin" time="[TIME]"/>
        <testcase name="skipped.case" classname="builtin" time="[TIME]">
            <skipped message="Skip: unsupported">the skip list names it</skipped>
        </testcase>
        <testcase name="undefined.case" classname="builtin" time="[TIME]">
            <skipped message="Warn: undefined">%14 = OpUDiv in invocation (0, 0, 0), with operands 0x00000029 (41), 0x00000000 (0): an integer divisor must not be 0 (SPIR-V 3.3.13)</skipped>
        </testcase>
        <testcase name="unmet.amber" classname="builtin" time="[TIME]">
            <failure message="Fail: unmet">line 37: `data` holds 0.0 at byte 0, which is not greater than 9.999999747378752e-5. The script asks too much: the specifications allow this result
line 37: a correct driver could break this expectation, since byte 0 of `data` may hold 0xba000008 (-0.0004882817) to 0x3a000008 (0.0004882817)</failure>
        </testcase>
        <testcase name="wrong.case" classname="builtin" time="[TIME]">
            <failure message="Fail: mismatch">1 of 1 values are wrong: byte 0 of `out` holds 0x80000000 (-2147483648), not 0x00000000 (0)
`out` holds 2147483648 at byte 0, which is not 0</failure>
        </testcase>
    </testsuite>
</testsuites>
