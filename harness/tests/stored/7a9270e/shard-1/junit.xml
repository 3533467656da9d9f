<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="spirv-assay" tests="5" skipped="0" failures="4" errors="0">
    <testsuite name="builtin" tests="5" skipped="0" errors="0" failures="4">
        <testcase name="crash-gathering-vector-assertion-moves" classname="builtin">
            <failure message="new: OpCompositeConstruct: the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed.">the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed

See findings/crash-gathering-vector-assertion-moves/report.md</failure>
        </testcase>
        <testcase name="refused-unknown-capability-uniformdecoration" classname="builtin">
            <failure message="new: A store: a valid module was refused: unknown capability UniformDecoration.">a valid module was refused: unknown capability UniformDecoration

See findings/refused-unknown-capability-uniformdecoration/report.md</failure>
        </testcase>
        <testcase name="add-one.case" classname="builtin" time="0.001"/>
        <testcase name="identity-vector-crash.case" classname="builtin" time="0.000">
            <failure message="Crash: crash">the compiler crashed: gathering a vector: assertion `moves &gt; 0` failed</failure>
        </testcase>
        <testcase name="uniform-decoration-rejected.case" classname="builtin" time="0.000">
            <failure message="Fail: rejected">a valid module was refused: unknown capability UniformDecoration</failure>
        </testcase>
    </testsuite>
</testsuites>
