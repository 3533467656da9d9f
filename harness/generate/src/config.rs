//! Every size and all odds of the generator. In each table the simplest alternative comes first.

pub mod program {
    use crate::dice::{Odds, Weights};

    /// More than the longest program consumes.
    pub const ENTROPY_BYTES: usize = 96 << 10;
    /// The least and most instructions. A driver's time for each is least near 200, and short
    /// programs keep a frequent crash from hiding everything else.
    pub const SIZES: Weights<(u32, u32)> =
        &[((40, 120), 12), ((120, 280), 24), ((280, 600), 4), ((600, 1200), 1)];
    /// About how many times as long a program gets when its values go into variables.
    pub const UNOPTIMISED_GROWTH: usize = 2;
    pub const GUEST_SIZE: usize = 160;
    pub const MOST_CHECKS: usize = 120;
    /// How far into a program invocations may start to return.
    pub const LATE_PERCENT: usize = 70;
    pub const SIZE_AT_LAUNCH: Odds = Odds(1, 2);
    pub const SPECIALIZED_SIZE: Odds = Odds(1, 4);
}

pub mod swarm {
    use crate::{
        Profile,
        dice::{Odds, Weights},
    };
    use assay_ir::{Class, FloatFormat};

    /// How often a profile is drawn for the default mix.
    pub fn profile(profile: Profile) -> usize {
        match profile {
            Profile::Float => 12,
            Profile::Integer | Profile::Flow => 10,
            Profile::Convert | Profile::Subgroup => 9,
            Profile::Layout => 6,
            Profile::Atomic | Profile::Spec => 5,
            Profile::Ids => 4,
            Profile::Bf16 => 4,
            Profile::Address => 3,
            Profile::Image => 5,
            // It dictates the shape of the launch, and is slow to compile.
            Profile::Matrix => 2,
            // Other dice say which cases are draws.
            Profile::Varying => 0,
            // It has cases of its own: see `link::SHARE`.
            Profile::Link => 0,
        }
    }

    /// How many profiles are drawn. One may come up twice.
    pub const PROFILES: Weights<usize> = &[(1, 2), (2, 4), (3, 3), (6, 1)];
    /// How many items of any one list a case uses, such as the scans or the built-ins.
    pub const VARIETIES: Weights<usize> = &[(2, 3), (4, 4), (8, 2), (1000, 1)];
    /// Of each quirk.
    pub const QUIRKS: Weights<Odds> = &[(Odds(0, 1), 3), (Odds(1, 6), 4), (Odds(1, 2), 1)];
    pub const OLDER_VERSION: Odds = Odds(1, 4);
    /// How many integer widths and float formats are drawn. One may come up twice.
    pub const TYPES: Weights<usize> = &[(1, 3), (2, 4), (6, 1)];
    pub const WIDTHS: Weights<u32> = &[(32, 3), (8, 2), (16, 2), (64, 2)];
    pub const FORMATS: Weights<FloatFormat> =
        &[(FloatFormat::F32, 3), (FloatFormat::F16, 2), (FloatFormat::F64, 2)];
    pub const NARROW_FORMATS: Weights<FloatFormat> =
        &[(FloatFormat::Bf16, 3), (FloatFormat::E4M3, 1), (FloatFormat::E5M2, 1)];
    /// Of operands and types from profiles that the case did not draw.
    pub const FOREIGN_OPERANDS: Odds = Odds(1, 2);
    pub const COUNTS: Weights<u32> = &[(1, 16), (2, 4), (3, 3), (4, 3), (8, 1), (16, 1)];
    /// Of each length of vector.
    pub const COUNT: Odds = Odds(1, 2);
    pub const NUMERIC_CLASSES: Weights<Class> = &[(Class::Int, 3), (Class::Float, 2)];
    pub const BOOLEAN: Odds = Odds(1, 8);
    pub const SIGNED_TYPES: Odds = Odds(3, 5);
    /// Of each operation as an operand: those that optimisers have rules for, and the others.
    pub const COMMON_OPS: Weights<Odds> = &[(Odds(1, 1), 1), (Odds(1, 2), 2), (Odds(1, 5), 1)];
    pub const RARE_OPS: Weights<Odds> = &[(Odds(0, 1), 2), (Odds(1, 24), 2), (Odds(1, 4), 1)];
    /// Of each kind of check, and of the first of each profile.
    pub const KIND: Odds = Odds(1, 2);
    pub const FIRST_KIND: Odds = Odds(5, 6);
    pub const NESTED_SUBGROUP_OPERATIONS: Odds = Odds(1, 2);
    pub const UNIFORM_STORAGE: Odds = Odds(1, 2);
    pub const DETOUR: Odds = Odds(1, 2);
    /// Of each operand being converted from another width.
    pub const MIXED_WIDTHS: Weights<Odds> = &[(Odds(0, 1), 1), (Odds(1, 4), 1)];
    /// Of a detour for each operand.
    pub const DETOUR_ODDS: Weights<Odds> = &[(Odds(0, 1), 2), (Odds(1, 24), 2), (Odds(1, 6), 1)];

    /// Of each operand being the result of an earlier check. A wrong one spoils what follows, so
    /// most cases have few.
    pub const SHARING: Weights<Odds> = &[(Odds(0, 1), 2), (Odds(1, 8), 2), (Odds(1, 2), 1)];

    pub const STRUCTURED_KERNEL: Odds = Odds(1, 4);
    pub const MAXIMAL_RECONVERGENCE: Odds = Odds(3, 5);
    pub const SUBGROUP_UNIFORM_FLOW: Odds = Odds(1, 3);
    pub const VULKAN_MEMORY_MODEL: Odds = Odds(1, 8);
    pub const EXPLICIT_LAYOUT: Odds = Odds(1, 2);
    pub const UNTYPED_POINTERS: Odds = Odds(1, 2);
}

pub mod aim {
    use crate::{
        checks::Surroundings,
        dice::{Odds, Weights},
        expression::Stage,
    };
    use std::ops::RangeInclusive;

    /// The checks that are taken back use dice too.
    pub const ENTROPY_BYTES: usize = 256 << 10;
    pub const SIZE: RangeInclusive<u32> = 160..=400;
    /// How many operations a case is about, and how many forms of each. One may come up twice.
    pub const OPS: Weights<usize> = &[(1, 1), (3, 2), (8, 1)];
    pub const FORMS: usize = 6;
    /// The weights of a use's own profile, of specialization, of matrices, and of any other that can hold it.
    pub const HOME: usize = 16;
    pub const SPECIALIZED: usize = 5;
    pub const MATRICES: usize = 5;
    pub const GUEST: usize = 2;
    /// Of profiles beside those of the leads.
    pub const OTHER_PROFILES: Odds = Odds(1, 4);
    /// After so many checks of the leads comes one of anything.
    pub const HITS_FOR_ANOTHER_CHECK: usize = 9;
    /// The weights of an expression around the lead, and of each kind of check of its profile.
    pub const EXPRESSION: usize = 256;
    pub const KIND: usize = 32;
    pub const STAGES: Weights<Stage> = &[(Stage::Lane, 8), (Stage::Uniform, 1), (Stage::Folded, 3)];
    pub const SURROUNDINGS: Weights<Surroundings> = &[
        (Surroundings::Open, 12),
        (Surroundings::Divergent, 2),
        (Surroundings::Uniform, 1),
        (Surroundings::Loop, 1),
    ];
    /// Of another operation that takes the lead's result, and of that result being stored as well.
    pub const CONSUMED: Odds = Odds(2, 5);
    pub const ALSO_STORED: Odds = Odds(1, 4);
    /// Of the lead as an operand, where it could be one.
    pub const AS_OPERAND: Odds = Odds(1, 3);
    /// Of an integer type having the sign that was asked for. The opcode must not care.
    pub const DECLARED_SIGN: Odds = Odds(2, 3);
    pub const CONSUMER_TRIES: usize = 24;
    pub const CHECK_TRIES: usize = 24;
    pub const VERSION_TRIES: usize = 32;
    pub const CASE_TRIES: usize = 16;
}

pub mod grid {
    use crate::{
        dice::{Odds, Weights},
        grid::WorkgroupShape,
    };
    use std::ops::RangeInclusive;

    /// Interpreting costs in proportion to this, and compiling does not.
    pub const INVOCATIONS: Weights<u32> = &[(16, 2), (32, 4), (64, 1)];
    pub const MOST_INVOCATIONS: u32 = 128;
    pub const WORKGROUP_SHAPES: Weights<WorkgroupShape> =
        &[(WorkgroupShape::Round, 3), (WorkgroupShape::Ragged, 2), (WorkgroupShape::Solid, 1)];
    pub const ID_OUTLINES: Weights<WorkgroupShape> =
        &[(WorkgroupShape::Round, 1), (WorkgroupShape::Ragged, 1), (WorkgroupShape::Solid, 4)];
    pub const ROUND_ROWS: Weights<u32> = &[(16, 8), (32, 8), (8, 3), (64, 2), (4, 1), (1, 1)];
    pub const RAGGED_ROW: RangeInclusive<u32> = 2..=45;
    pub const SOLID: [RangeInclusive<u32>; 3] = [1..=6, 1..=4, 1..=3];
    pub const MATRIX_ROW: u32 = 32;
    pub const REQUIRED_SIZE: Odds = Odds(1, 2);
    pub const VARYING_SIZE: Odds = Odds(1, 6);
    pub const FULL_SUBGROUPS: Odds = Odds(1, 2);
    pub const WIDEST_SUBGROUP: u32 = 128;
    /// What `maxComputeWorkgroupSubgroups` allows on every device that we know.
    pub const MOST_SUBGROUPS: u32 = 16;
    pub const DERIVATIVES: Odds = Odds(1, 3);
}

pub mod float {
    use crate::{
        dice::{Odds, Weights},
        float_controls::FastMathStatement,
    };

    pub const REGIMES: Weights<FastMathStatement> = &[
        (FastMathStatement::Unstated, 1),
        (FastMathStatement::Preserve, 3),
        (FastMathStatement::FastMathDefault, 4),
    ];
    pub const CONTRACTION_OFF: Odds = Odds(2, 3);
    pub const LOOSE_DEFAULTS: Odds = Odds(1, 5);
    pub const DECORATED_PROGRAM: Odds = Odds(1, 4);
    pub const DECORATED: Odds = Odds(1, 3);
    pub const FLAG: Odds = Odds(1, 3);
    /// Of a rounding mode, and of a mode for subnormals.
    pub const WIDTH_MODE: Odds = Odds(2, 3);
    pub const WIDTHS_APART: Odds = Odds(1, 4);
}

pub mod strength {
    use crate::{
        checks::Factor,
        dice::{Odds, Weights},
    };
    use std::ops::RangeInclusive;

    /// Of a case with integer checks ending in this one.
    pub const CHECK: Odds = Odds(1, 2);
    /// Of a 32-bit scalar, which is all that many passes rewrite.
    pub const ONE_WORD: Odds = Odds(1, 3);
    pub const FACTORS: Weights<Factor> = &[
        (Factor::Power, 4),
        (Factor::NegatedPower, 1),
        (Factor::NextToPower, 1),
        (Factor::Small, 2),
    ];
    pub const USUAL_EXPONENT: u32 = 5;
    pub const SMALL: RangeInclusive<u32> = 3..=100;
}

pub mod code {
    use crate::dice::Odds;

    pub const OVERRIDE: Odds = Odds(1, 2);
    pub const LINE: Odds = Odds(1, 3);
    pub const NAME: Odds = Odds(1, 4);
    pub const HINT: Odds = Odds(1, 6);
    /// Of a kernel's load or store that states its alignment.
    pub const ALIGNED: Odds = Odds(1, 2);
    pub const PRIVATE: Odds = Odds(1, 4);
}

pub mod interface {
    use crate::dice::{Odds, Weights};
    use assay_ir::Op;

    pub const SHADER_CHAINS: Weights<Op> = &[(Op::AccessChain, 1), (Op::InBoundsAccessChain, 1)];
    pub const KERNEL_CHAINS: Weights<Op> = &[
        (Op::InBoundsPtrAccessChain, 1),
        (Op::PtrAccessChain, 2),
        (Op::AccessChain, 1),
        (Op::InBoundsAccessChain, 1),
    ];
    /// So many of the largest vector fit the 1,024 bytes of arguments that OpenCL promises.
    pub const MOST_ARGUMENTS: usize = 7;
    pub const MOST_BUFFERS: u32 = 8;
    /// Of a kernel's local memory being an argument.
    pub const LOCAL_ARGUMENT: Odds = Odds(1, 3);
}

pub mod value {
    use crate::{
        dice::{Odds, Weights},
        values::{FloatKind, IntegerKind},
    };

    pub const AT_BOUND: Odds = Odds(1, 3);
    /// Of a count or an index that is whole bytes, or at a limit.
    pub const ROUND_COUNT: Odds = Odds(1, 2);
    /// Of a value that suits its consumer, and not just any.
    pub const FOLLOW_DOMAIN: Odds = Odds(3, 4);
    pub const INTEGERS: Weights<IntegerKind> = &[
        (IntegerKind::Small, 3),
        (IntegerKind::Limit, 4),
        (IntegerKind::NearPowerOfTwo, 3),
        (IntegerKind::Run, 1),
        (IntegerKind::AnyLength, 3),
        (IntegerKind::Raw, 3),
    ];
    pub const FLOATS: Weights<FloatKind> = &[
        (FloatKind::Zero, 3),
        (FloatKind::Infinity, 2),
        (FloatKind::Nan, 3),
        (FloatKind::Limit, 2),
        (FloatKind::Halves, 3),
        (FloatKind::NearPowerOfTwo, 3),
        (FloatKind::Everyday, 4),
        (FloatKind::Raw, 3),
    ];
}

pub mod expression {
    use crate::{
        dice::{Odds, Weights},
        expression::{Difference, Kinship, LeafOrigin, Range, Stage},
    };
    use std::ops::RangeInclusive;

    pub const DEPTHS: Weights<u32> = &[(1, 4), (2, 5), (3, 3), (4, 1)];
    pub const STAGES: Weights<Stage> =
        &[(Stage::Lane, 12), (Stage::Uniform, 1), (Stage::Folded, 4)];
    pub const OPERAND_DEPTHS: Weights<u32> = &[(0, 4), (1, 2), (2, 1)];
    pub const OPERAND_STAGES: Weights<Stage> =
        &[(Stage::Lane, 6), (Stage::Uniform, 2), (Stage::Folded, 1)];
    pub const MAIN_SOURCES: Weights<LeafOrigin> = &[
        (LeafOrigin::Lane, 400),
        (LeafOrigin::Uniform, 20),
        (LeafOrigin::Constant, 2),
        (LeafOrigin::SpecConstant, 1),
    ];
    /// For the faults of one operation, whatever its operands are.
    const LOOSE: Kinship = Kinship {
        reuse: Odds(1, 4),
        twin: Odds(1, 16),
        twin_in_logic: Odds(1, 6),
        kin: Odds(0, 1),
        stacked: Odds(0, 1),
        strict: Odds(3, 4),
        bushy: Odds(1, 4),
        ranged: Odds(0, 1),
        identity: Odds(3, 5),
        related_constant: Odds(1, 6),
        side_sources: &[
            (LeafOrigin::Lane, 8),
            (LeafOrigin::Uniform, 2),
            (LeafOrigin::Constant, 7),
            (LeafOrigin::SpecConstant, 2),
        ],
    };
    /// For rules over several operations and their constants.
    const OVER_CONSTANTS: Kinship = Kinship {
        reuse: Odds(1, 5),
        twin: Odds(1, 4),
        twin_in_logic: Odds(2, 3),
        kin: Odds(1, 6),
        stacked: Odds(1, 4),
        strict: Odds(1, 2),
        bushy: Odds(1, 8),
        ranged: Odds(1, 5),
        identity: Odds(3, 4),
        related_constant: Odds(1, 2),
        side_sources: &[(LeafOrigin::Lane, 1), (LeafOrigin::Constant, 5)],
    };
    /// For rules that name a variable twice.
    const OVER_VARIABLES: Kinship = Kinship {
        reuse: Odds(1, 2),
        twin: Odds(2, 5),
        twin_in_logic: Odds(2, 3),
        kin: Odds(1, 6),
        stacked: Odds(1, 4),
        strict: Odds(1, 2),
        bushy: Odds(1, 3),
        ranged: Odds(1, 5),
        identity: Odds(9, 10),
        related_constant: Odds(1, 3),
        side_sources: &[(LeafOrigin::Lane, 2), (LeafOrigin::Constant, 1)],
    };
    pub const KINSHIPS: Weights<&Kinship> =
        &[(&LOOSE, 6), (&OVER_CONSTANTS, 1), (&OVER_VARIABLES, 1)];
    pub const CLOSE_KINSHIPS: Weights<&Kinship> = &[(&OVER_CONSTANTS, 1), (&OVER_VARIABLES, 1)];
    pub const LOGIC_ROOT: usize = 4;
    /// How many related expressions one check has, and how often a later one loads nothing new.
    pub const RELATED: RangeInclusive<u32> = 1..=5;
    pub const SAME_INPUT: Odds = Odds(7, 8);
    pub const CLOSE_DEPTHS: Weights<u32> = &[(2, 6), (3, 3), (4, 1)];
    pub const DIFFERENCES: Weights<Difference> = &[
        (Difference::Nothing, 1),
        (Difference::Leaf, 12),
        (Difference::Operation, 4),
        (Difference::Order, 2),
    ];
    pub const INVERSE: Odds = Odds(2, 3);
    pub const SECOND_DIFFERENCE: Odds = Odds(1, 4);
    pub const TWIN_WITHOUT_DECORATIONS: Odds = Odds(1, 6);
    pub const RANGES: Weights<Range> = &[
        (Range::Constant, 4),
        (Range::Function, 4),
        (Range::Flag, 3),
        (Range::Clamp, 2),
        (Range::Width, 2),
    ];
    /// Of asking about a result's range, and of not storing the result itself then.
    pub const PROBE: Odds = Odds(1, 4);
    pub const PROBE_ALONE: Odds = Odds(1, 2);
    pub const PROBE_BY_QUESTION: Odds = Odds(3, 5);
    pub const SPECIALIZED_SOURCES: Weights<LeafOrigin> =
        &[(LeafOrigin::SpecConstant, 3), (LeafOrigin::Constant, 1)];

    pub const EARLIER_STAGE: Odds = Odds(1, 5);
    /// Of an earlier node where a new subtree could be.
    pub const REUSE_FOR_A_TREE: Odds = Odds(1, 6);
    /// The weight of an input among the nodes that may be used again.
    pub const REUSED_INPUT: usize = 4;
    pub const FIRST_IS_MAIN: Odds = Odds(2, 3);
    pub const SAME_REWRITE_GROUP: Odds = Odds(3, 4);
    pub const SAME_OP: Odds = Odds(1, 8);
    /// Of a zero, an infinity or a NaN where a check has only one float to try.
    pub const SPECIAL: Odds = Odds(1, 4);
    pub const MAIN_SPECIAL: Odds = Odds(1, 2);
    /// How many sets of constants a folded expression is written for.
    pub const FOLDINGS: Weights<usize> = &[(1, 1), (2, 1), (3, 1)];
    pub const SPLAT: Odds = Odds(1, 2);

    pub const CHOICE: Odds = Odds(1, 12);
    pub const CHOICE_ON_EQUALITY: Odds = Odds(1, 2);
    /// Of a choice on equality that gives one value a result of its own.
    pub const SPECIAL_CASE: Odds = Odds(2, 3);
    pub const NEGATED_CONDITION: Odds = Odds(1, 4);

    pub const OTHER_WIDTH: Odds = Odds(2, 3);
    pub const ROUNDING_MODE: Odds = Odds(3, 4);
    pub const SATURATION: Odds = Odds(1, 2);
    pub const SIBLING: Odds = Odds(1, 4);
    pub const INNER_ROOT: Odds = Odds(1, 8);
    /// Of keeping an operation whose result has no bound, since it may still crash a compiler.
    pub const UNBOUNDED: Odds = Odds(1, 8);
    pub const FORM_TRIES: usize = 6;
    pub const SHAPE_TRIES: usize = 24;
    /// How many of those stay inside the case's own types.
    pub const OWN_SHAPE_TRIES: usize = 6;
}

pub mod solve {
    use crate::dice::Odds;

    /// Tries for the first invocation, which also fixes the constants, and for each other one.
    pub const FIRST_TRIES: u32 = 10;
    pub const FIRST_TAME_TRIES: u32 = 6;
    pub const LANE_TRIES: u32 = 3;
    pub const LANE_TAME_TRIES: u32 = 1;
    /// Past so many components, invocations repeat earlier inputs.
    pub const FRESH_COMPONENTS: usize = 64;
    pub const TAMED_LEAF: Odds = Odds(3, 4);
    pub const ECHO: Odds = Odds(1, 6);
    /// Changes to an invocation's inputs, if they bring no situation that others have not.
    pub const NOVEL_TRIES: u32 = 3;
}

pub mod check {
    use crate::{
        checks::Surroundings,
        dice::{Odds, Weights},
    };

    pub const SURROUNDINGS: Weights<Surroundings> = &[
        (Surroundings::Open, 24),
        (Surroundings::Divergent, 2),
        (Surroundings::Uniform, 1),
        (Surroundings::Loop, 1),
    ];
    /// For subgroup operations, to which the set of active lanes matters most.
    pub const SUBGROUP_SURROUNDINGS: Weights<Surroundings> = &[
        (Surroundings::Open, 8),
        (Surroundings::Divergent, 6),
        (Surroundings::PerSubgroup, 6),
        (Surroundings::Uniform, 1),
        (Surroundings::Loop, 1),
    ];
    /// Of computing with a result before it is stored, and of branching on it.
    pub const FOLLOW_UP: Odds = Odds(1, 3);
    pub const FOLLOW_UP_BY_PROBE: Odds = Odds(2, 3);
    pub const BRANCH_ON_RESULT: Odds = Odds(1, 6);
    /// Of an invocation that differs from the others.
    pub const DISSENT: Odds = Odds(1, 12);
    pub const CONSTANT_OPERAND: Odds = Odds(1, 3);
    /// Of a condition on some low bits, and not on an order.
    pub const TEST_OF_BITS: Odds = Odds(1, 3);
    /// Of a question being asked again of another value.
    pub const OTHER_SUBJECT: Odds = Odds(2, 3);
}

pub mod flow {
    use crate::{
        checks::Statement,
        dice::{Odds, Weights},
    };
    use std::ops::RangeInclusive;

    pub const STATEMENTS: Weights<Statement> = &[
        (Statement::Assign, 8),
        (Statement::Ask, 3),
        (Statement::Replace, 2),
        (Statement::Swap, 2),
        (Statement::If, 5),
        (Statement::Loop, 4),
        (Statement::Switch, 2),
        (Statement::Leave, 5),
        (Statement::Call, 2),
        (Statement::Table, 2),
        (Statement::Output, 1),
        (Statement::Subgroup, 4),
    ];
    /// The statements of a check, and of one block.
    pub const BUDGET: RangeInclusive<u32> = 3..=12;
    pub const BLOCK: RangeInclusive<u32> = 1..=3;
    pub const IN_MEMORY: Odds = Odds(1, 3);
    /// Of a pair of variables of any type, which are only moved about.
    pub const PASSENGERS: Odds = Odds(1, 3);
    pub const TABLE: Odds = Odds(1, 4);
    pub const MOST_ROUNDS: u32 = 5;
    /// How often nested loops may run a statement.
    pub const MOST_REPEATS: u32 = 6;
    pub const COUNTER_TRIES: usize = 8;
    pub const FALL_THROUGH: Odds = Odds(1, 3);
    pub const SECOND_CALL: Odds = Odds(1, 3);
    /// Of a question like the condition that has just been passed.
    pub const ASKED_AGAIN: Odds = Odds(1, 3);
    /// Of a variable that a loop finds at zero.
    pub const ACCUMULATOR: Odds = Odds(1, 3);
    pub const DEEPEST_CALL: u32 = 3;
    /// Of an arm that never reaches its merge block.
    pub const LEAVING_ARM: Odds = Odds(1, 5);
    /// Of a loop whose body ends by testing what it has computed, as a search does.
    pub const LAST_TEST: Odds = Odds(1, 3);
    /// Of a loop whose body ends with a break.
    pub const SINGLE_ROUND: Odds = Odds(1, 12);
    /// Of statements before a loop's test, and in its continue construct.
    pub const AROUND_THE_BODY: Odds = Odds(1, 4);
    pub const AGGREGATE_PASSENGERS: Odds = Odds(1, 3);
    pub const POINTER_OUT_OF_LOOP: Odds = Odds(1, 2);
    pub const UNCALLED: Odds = Odds(1, 3);
    /// Of a check with many live values being written when it is drawn. It is long.
    pub const PRESSURE: Odds = Odds(1, 3);
    /// How many vectors are live at once where registers are to run out.
    pub const LIVE_VALUES: RangeInclusive<u32> = 30..=120;
}

pub mod subgroup {
    use crate::dice::Odds;

    /// Of combining a scan with the lane's own value.
    pub const WITH_OWN_VALUE: Odds = Odds(1, 2);
    pub const FLOAT_SCAN: Odds = Odds(2, 5);
    /// Of an operand that is a built-in, or the result of another subgroup operation.
    pub const LANE_OPERAND: Odds = Odds(1, 3);
    /// Of a float sum or product over values for which its order matters.
    pub const INEXACT: Odds = Odds(1, 8);
    /// The groups that a loop splits a subgroup into.
    pub const KEYS: u32 = 3;
    pub const CLUSTERED: Odds = Odds(1, 4);
    /// Of an integer operand with a bound that a compiler can see.
    pub const BOUNDED_OPERAND: Odds = Odds(1, 4);
    pub const SECOND_RESULT: Odds = Odds(1, 3);
    /// Of a result that only a divergent branch uses.
    pub const USED_APART: Odds = Odds(1, 4);
}

pub mod atomic {
    use crate::dice::{Odds, Weights};

    pub const STEPS: Weights<u32> = &[(1, 3), (2, 2), (3, 1)];
    pub const SHARED: Odds = Odds(1, 3);
    pub const ORDERED: Odds = Odds(1, 4);
    pub const DIVERGENT: Odds = Odds(1, 4);
    /// How many invocations take several steps on shared locations. The search for an order grows fast with it.
    pub const CONTENDERS: usize = 8;
    pub const ROUNDS: u32 = 3;
    pub const SPLIT_BARRIER: Odds = Odds(1, 5);
    pub const ZEROED: Odds = Odds(1, 5);
    pub const THROUGH_BUFFER: Odds = Odds(1, 4);
}

pub mod layout {
    use crate::dice::Odds;
    use std::ops::RangeInclusive;

    pub const MOST_LEAVES: u32 = 8;
    pub const MOST_BYTES: usize = 256;
    pub const MATRIX: Odds = Odds(1, 6);
    pub const GAP: Odds = Odds(1, 4);
    pub const NULL_PART: Odds = Odds(1, 6);
    pub const SHARED_VIEWS: Odds = Odds(3, 4);
    pub const DYNAMIC_INDEX: Odds = Odds(2, 3);
    pub const ROUNDABOUT: Odds = Odds(1, 3);
    pub const WRITES: RangeInclusive<u32> = 1..=3;
    /// The bytes that one invocation sees through several types.
    pub const SPAN: u32 = 32;
}

pub mod address {
    use crate::{
        checks::{Route, Spelling},
        dice::{Odds, Weights},
    };
    use std::ops::RangeInclusive;

    pub const SPELLINGS: Weights<Spelling> =
        &[(Spelling::Pointer, 3), (Spelling::Long, 2), (Spelling::Words, 2)];
    pub const ROUTES: Weights<Route> = &[
        (Route::Array, 4),
        (Route::Step, 3),
        (Route::Long, 3),
        (Route::Carry, 2),
        (Route::Comparison, 1),
    ];
    /// Of each spelling and each route being in the style of a case.
    pub const IN_STYLE: Odds = Odds(1, 2);
    pub const CASTS_POINTERS: Odds = Odds(1, 3);
    pub const MOVES_POINTERS: Odds = Odds(2, 5);
    /// Of each invocation having an address of its own among the inputs.
    pub const PER_LANE: Odds = Odds(1, 4);
    /// Of an address that points past the start of its buffer, and is stepped back from.
    pub const AHEAD: Odds = Odds(1, 4);
    /// Of a pointer that goes through a variable or a function.
    pub const DETOUR: Odds = Odds(1, 4);
    pub const NODES: RangeInclusive<u32> = 2..=6;
    pub const HOPS: RangeInclusive<u32> = 1..=5;
    /// Of a link that is null.
    pub const LAST_NODE: Odds = Odds(1, 3);
}

pub mod image {
    use crate::{
        checks::Consumer,
        dice::{Odds, Weights},
    };
    use assay_ir::{AddressMode, Border, ImageDim};
    use std::ops::RangeInclusive;

    /// Every device has room for so many in one stage, and for a sampler more.
    pub const MOST_DESCRIPTORS: usize = 12;
    pub const MOST_STORAGE_IMAGES: usize = 4;
    pub const DIMS: Weights<ImageDim> = &[
        (ImageDim::D2, 6),
        (ImageDim::Buffer, 4),
        (ImageDim::D1, 1),
        (ImageDim::D3, 2),
        (ImageDim::Cube, 1),
    ];
    /// The weight of a format of 32-bit channels, which lose something at 16 bits.
    pub const WORD_FORMAT: usize = 4;
    pub const SIDES: &[u32] = &[4, 1, 2, 3, 5, 7, 8];
    /// Powers of two, so that a coordinate is exact.
    pub const SAMPLED_SIDES: &[u32] = &[4, 2, 8];
    pub const LAYERED: Odds = Odds(1, 3);
    pub const LAYERS: RangeInclusive<u32> = 1..=3;
    pub const MIPMAPPED: Odds = Odds(1, 2);
    /// Of a texel buffer that is read past the reach of a signed 16-bit index.
    pub const LONG_BUFFER: Odds = Odds(1, 2);
    pub const LONG_BUFFER_START: u32 = 1 << 15;
    pub const ACCESSES: RangeInclusive<u32> = 1..=3;
    pub const SAME_TEXEL: Odds = Odds(1, 5);
    pub const OFFSET: Odds = Odds(1, 3);
    /// Every device takes offsets from -8 to 7.
    pub const OFFSET_REACH: u32 = 8;
    pub const ADDRESS_MODES: &[AddressMode] = &[
        AddressMode::Repeat,
        AddressMode::MirroredRepeat,
        AddressMode::ClampToEdge,
        AddressMode::ClampToBorder,
        AddressMode::MirrorClampToEdge,
    ];
    pub const BORDERS: &[Border] = &[
        Border::FloatTransparentBlack,
        Border::IntTransparentBlack,
        Border::FloatOpaqueBlack,
        Border::IntOpaqueBlack,
        Border::FloatOpaqueWhite,
        Border::IntOpaqueWhite,
    ];
    pub const UNNORMALIZED: Odds = Odds(1, 4);
    pub const CLAMPED_LOD: Odds = Odds(1, 4);
    /// Of a check that goes out of bounds, and of each of its invocations doing so.
    pub const ROBUST: Odds = Odds(1, 4);
    pub const STRAY: Odds = Odds(1, 3);
    pub const READ_BACK: Odds = Odds(1, 3);
    /// Of a written texel with no more components than its format.
    pub const SHORT_TEXEL: Odds = Odds(1, 4);
    pub const CONTENDED: Odds = Odds(1, 3);
    /// Of a coordinate, a level or a written texel that comes from 16 bits.
    pub const NARROW_OPERAND: Odds = Odds(1, 2);
    pub const CONSUMERS: Weights<Consumer> =
        &[(Consumer::Wide, 3), (Consumer::Narrow, 3), (Consumer::Both, 2)];
    pub const BY_COMPONENTS: Odds = Odds(1, 3);
    /// Every format has the first.
    pub const COMPONENTS: Weights<u32> = &[(0, 4), (1, 2), (2, 1), (3, 1)];
    /// Of a conversion to f16 that names its rounding.
    pub const ROUNDED: Odds = Odds(1, 3);
}

pub mod traffic {
    use crate::{
        checks::Access,
        dice::{Odds, Weights},
    };
    use std::ops::RangeInclusive;

    pub const ACCESSES: Weights<Access> = &[
        (Access::Load, 8),
        (Access::Store, 8),
        (Access::Update, 2),
        (Access::Atomic, 4),
        (Access::Copy, 2),
        (Access::Fence, 1),
        (Access::Branch, 2),
        (Access::Loop, 1),
    ];
    pub const LENGTH: RangeInclusive<u32> = 3..=9;
    pub const NESTED_LENGTH: RangeInclusive<u32> = 1..=2;
    /// The elements of an array that one invocation owns.
    pub const ELEMENTS: u32 = 4;
    pub const THROUGH_VIEWS: Odds = Odds(1, 3);
    /// How many elements an access lies from the one before it.
    pub const DISTANCES: Weights<i32> = &[(0, 4), (1, 4), (-1, 2), (2, 1)];
    /// Of the type, and of the computed part of the index, being that of the access before.
    pub const SAME_SHAPE: Odds = Odds(1, 2);
    pub const SAME_BASE: Odds = Odds(3, 5);
    /// Of the kind of access two steps back, which has this one's fellow around the one between.
    pub const ALTERNATE: Odds = Odds(1, 3);
    /// What an input is too large by, for the constant beside it to take away again.
    pub const BIASES: Weights<u32> = &[(0, 6), (1, 1), (1 << 31, 1), (u32::MAX, 1)];
    pub const RESULT_AS_INDEX: Odds = Odds(1, 6);
}

pub mod reshape {
    use crate::{
        dice::{Odds, Weights},
        reshape::Seam,
    };

    /// Of each phi, and of each other value, being kept in a variable.
    pub const PHI_IN_MEMORY: Odds = Odds(3, 4);
    pub const IN_MEMORY: Weights<Odds> = &[(Odds(0, 1), 2), (Odds(1, 4), 1), (Odds(1, 1), 1)];
    pub const POINTER_COPY: Odds = Odds(1, 5);
    pub const VALUE_COPY: Odds = Odds(1, 16);
    /// Of each block, and of its rest again.
    pub const CUT: Odds = Odds(1, 3);
    pub const SEAMS: Weights<Seam> = &[
        (Seam::Branch, 2),
        (Seam::Phi, 3),
        (Seam::EqualTargets, 2),
        (Seam::Switch, 1),
        (Seam::DeadArm, 3),
        (Seam::Orphan, 2),
    ];
    pub const INVERTED: Odds = Odds(1, 4);
}

pub mod matrix {
    use crate::dice::Odds;

    /// Of a float multiply-add, whose precision no specification bounds.
    pub const FLOAT_PRODUCT: Odds = Odds(1, 6);
    pub const PADDED: Odds = Odds(1, 4);
    pub const LENGTH: Odds = Odds(1, 16);
}

pub mod draw {
    use crate::{
        dice::{Odds, Weights},
        draws::{Extra, Form, Manner, Placement, Route, Source},
    };
    use assay_ir::Op;
    use std::ops::RangeInclusive;

    /// Of a case being a draw: among all profiles, and beside some that no stage can hold.
    pub const IN_THE_MIX: Odds = Odds(1, 6);
    pub const BESIDE_DISPATCHES: Odds = Odds(1, 2);
    /// Of a draw among all profiles having the checks of others, and of each stage that could hold them.
    pub const GUESTS: Odds = Odds(1, 2);
    pub const HOST: Odds = Odds(1, 2);
    pub const GUEST_SIZE: RangeInclusive<u32> = 40..=200;
    /// Of a draw with no guests leaving floats free, without which no arithmetic may cross interpolation.
    pub const NO_FLOAT_CONTROLS: Odds = Odds(3, 4);

    pub const ROUTES: Weights<Route> = &[
        (Route::Vertex, 10),
        (Route::Geometry, 2),
        (Route::Tessellation, 2),
        (Route::TessellationAndGeometry, 1),
        (Route::Mesh, 2),
        (Route::TaskAndMesh, 1),
    ];
    /// Across and down. Each is a power of two.
    pub const CELLS: Weights<[u32; 2]> = &[([2, 1], 2), ([2, 2], 5), ([4, 2], 1)];
    pub const W: &[f32] = &[1.0, 2.0, 4.0];
    pub const EQUAL_W: Odds = Odds(1, 2);
    pub const POSITION_BLOCK: Odds = Odds(1, 4);
    pub const INSTANCED: Odds = Odds(1, 5);
    pub const DOUBLED: Odds = Odds(1, 4);
    pub const LAST_PROVOKES: Odds = Odds(1, 5);
    /// Of an attribute in place of `VertexIndex`.
    pub const NUMBERED: Odds = Odds(1, 6);
    /// Of the corners of a patch reading each other's outputs.
    pub const EXCHANGE: Odds = Odds(1, 3);
    pub const PRIMITIVES: Weights<u32> = &[(1, 3), (2, 1), (3, 1)];
    pub const PAYLOAD_WORDS: u32 = 4;
    pub const MOST_ATTRIBUTES: u32 = 8;

    /// The least and the most varyings that the first stage makes, and that each later one adds.
    pub const VARYINGS: Weights<(u32, u32)> = &[((2, 5), 2), ((5, 10), 4), ((10, 16), 1)];
    pub const LATER_VARYINGS: (u32, u32) = (1, 4);
    pub const HANDED_ON: Odds = Odds(5, 6);
    /// Of each type of scalar being used by a stage.
    pub const SCALAR: Odds = Odds(2, 3);
    pub const FORMS: Weights<Form> = &[
        (Form::Scalar, 12),
        (Form::Vector, 8),
        (Form::Array, 3),
        (Form::Matrix, 1),
        (Form::Struct, 1),
    ];
    pub const LENGTH: RangeInclusive<u32> = 2..=3;
    pub const MANNERS: Weights<Manner> = &[
        (Manner::Flat, 4),
        (Manner::Smooth, 6),
        (Manner::NoPerspective, 2),
        (Manner::PerVertex, 1),
        (Manner::PerPrimitive, 4),
    ];
    /// Of `Centroid` or `Sample`.
    pub const SAMPLING: Odds = Odds(1, 8);
    /// Of the last outputs saying nothing of how they are interpolated.
    pub const UNSAID: Odds = Odds(1, 8);
    pub const PATCH: Odds = Odds(1, 2);
    /// Of an interface having components, and of a varying then going beside another if it can.
    pub const COMPONENTS: Odds = Odds(2, 3);
    pub const SHARED: Odds = Odds(3, 4);
    /// Of a varying that is alone in its location starting at any component, and at any location.
    pub const OFFSET: Odds = Odds(1, 2);
    pub const GAP: Odds = Odds(1, 3);
    pub const BLOCKS: Odds = Odds(1, 5);
    pub const MOST_BLOCKS: usize = 2;
    /// Of an output that the fragment stage has no variable for, and of each part that it does not read.
    pub const UNDECLARED: Odds = Odds(1, 12);
    pub const UNREAD: Odds = Odds(1, 12);
    /// Of a fragment stage whose vectors are shorter than those it is given.
    pub const SHORTER: Odds = Odds(1, 10);

    pub const SOURCES: Weights<Source> = &[
        (Source::Vertex, 5),
        (Source::Attribute, 4),
        (Source::Constant, 5),
        (Source::Specialized, 1),
        (Source::Uniform, 4),
        (Source::Instance, 1),
        (Source::Payload, 1),
        (Source::Copy, 6),
        (Source::Components, 3),
        (Source::Computed, 2),
    ];
    /// Of all the values that are stored to one output having the same kind of source.
    pub const ONE_SOURCE: Odds = Odds(1, 2);
    pub const ZEROS_AND_ONES: Odds = Odds(1, 4);
    pub const PLACEMENTS: Weights<Placement> = &[
        (Placement::Once, 14),
        (Placement::Arms, 4),
        (Placement::Overridden, 2),
        (Placement::Twice, 1),
        (Placement::Loop, 1),
    ];
    /// Of a condition or an index that all vertices share.
    pub const UNIFORM_STEERING: Odds = Odds(1, 4);
    /// Of a vector that is stored or read in pieces, and of an aggregate that is stored so.
    pub const BY_COMPONENTS: Odds = Odds(1, 4);
    pub const BY_PARTS: Odds = Odds(3, 4);
    pub const DYNAMIC_INDEX: Odds = Odds(1, 5);
    pub const DYNAMIC_COMPONENT: Odds = Odds(1, 24);
    /// Of a part being taken from a loaded whole, and not reached by a pointer.
    pub const EXTRACTED: Odds = Odds(1, 4);
    pub const CHANGED_ON_THE_WAY: Odds = Odds(1, 4);

    /// The operations between an input and its check's output.
    pub const STEPS: Weights<u32> = &[(0, 5), (1, 3), (2, 1), (3, 1)];
    pub const FLOAT_OPS: Weights<Op> = &[
        (Op::FAdd, 4),
        (Op::FMul, 6),
        (Op::FSub, 2),
        (Op::GlslFma, 2),
        (Op::FNegate, 1),
        (Op::GlslFAbs, 1),
        (Op::GlslFMax, 1),
    ];
    /// Of one that leaves a compiler no liberties.
    pub const STRICT: Odds = Odds(1, 6);
    pub const TWO_INPUTS: Odds = Odds(3, 5);
    pub const SAME_MANNER: Odds = Odds(2, 3);
    pub const READ_IN_A_BRANCH: Odds = Odds(1, 12);
    pub const ATTACHED: Odds = Odds(1, 3);
    /// Of another kind of check before each check of inputs.
    pub const EXTRA_ODDS: Weights<Odds> = &[(Odds(0, 1), 1), (Odds(1, 4), 1)];
    pub const EXTRAS: Weights<Extra> =
        &[(Extra::Discard, 2), (Extra::Derivative, 4), (Extra::Quad, 1), (Extra::BuiltIn, 1)];
    pub const DISCARD_IN_A_CALL: Odds = Odds(1, 4);
}

pub mod link {
    use crate::{
        Profile,
        dice::{Odds, Weights},
        link::Sharing,
    };
    use std::ops::RangeInclusive;

    /// One kernel in so many of a default campaign is linked.
    pub const SHARE: usize = 8;
    /// The profiles whose checks are spread over the modules too. None has float arithmetic, since
    /// compilers take `ContractionOff` from the entry point of a module, and a library has none.
    pub const HOSTS: &[Profile] = &[Profile::Flow, Profile::Integer, Profile::Layout];
    /// Such a program is so many times shorter: each of its modules costs a compile.
    pub const BREVITY: usize = 2;
    pub const LIBRARIES: Weights<usize> = &[(1, 4), (2, 3), (3, 1)];
    pub const FUNCTIONS: Weights<Sharing> =
        &[(Sharing::Exported, 6), (Sharing::Private, 2), (Sharing::Copied, 2)];
    pub const TABLES: Weights<Sharing> =
        &[(Sharing::Exported, 3), (Sharing::Private, 3), (Sharing::Copied, 1)];
    /// Of a case whose imports have no parameter attributes.
    pub const BARE_IMPORTS: Odds = Odds(1, 4);
    /// Of a private symbol that is named like an export of another module.
    pub const NAMED_LIKE_AN_EXPORT: Odds = Odds(1, 4);
    /// How many calls deep a check goes.
    pub const DEPTH: RangeInclusive<u32> = 1..=3;
    pub const PARAMETERS: RangeInclusive<u32> = 1..=4;
    pub const TABLE_LENGTH: RangeInclusive<u32> = 2..=6;
    pub const READS_ITS_ID: Odds = Odds(1, 4);
    pub const CONVERSIONS: Weights<usize> = &[(0, 1), (1, 4), (2, 3), (4, 1)];
    /// Of each flag, of a width and of a precision.
    pub const OPTION: Odds = Odds(1, 6);
    pub const VECTOR: Odds = Odds(1, 4);
    pub const SEVERAL_PRINTERS: Odds = Odds(1, 8);
    pub const STATUS_IS_STORED: Odds = Odds(1, 8);
}
