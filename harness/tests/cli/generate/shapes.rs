//! Generated programs have the shapes that SPIR-V allows and that real modules hold.

use super::cases;
use assay_ir::{
    Block, Def, Environment, Family, Features, Function, Merge, Module, Op, Terminator, ValueId,
    cfg::Cfg,
    spirv::{ExecutionMode, Scope},
};
use spirv_assay::generate::Profile;

type Shape = (&'static str, fn(&Module) -> bool);

fn assert_all_appear(profiles: &[Profile], mut missing: Vec<Shape>) {
    for case in cases(600, profiles, &Features::everything(Environment::Vulkan)) {
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        missing.retain(|(_, has)| !has(&module));
        if missing.is_empty() {
            return;
        }
    }
    panic!("never drawn: {:?}", Vec::from_iter(missing.iter().map(|shape| shape.0)));
}

fn any_function(module: &Module, has: impl Fn(&Function) -> bool) -> bool {
    module.functions.iter().any(|(_, function)| has(function))
}

fn any_block(module: &Module, has: impl Fn(&Block) -> bool) -> bool {
    any_function(module, |function| function.order.iter().any(|&it| has(&function.blocks[it])))
}

fn any_value(module: &Module, has: impl Fn(&Def) -> bool) -> bool {
    module.values.iter().any(|(_, value)| has(&value.def))
}

fn any_inst(module: &Module, op: Op, has: impl Fn(&[ValueId]) -> bool) -> bool {
    any_value(module, |def| matches!(def, Def::Inst(inst) if inst.op == op && has(&inst.args)))
}

/// Whether the value is computed, within a few steps, from an operation of this family.
fn follows_from(module: &Module, value: ValueId, family: Family, steps: u32) -> bool {
    module[value].op().is_some_and(|op| op.row().family == family)
        || steps > 0
            && (module[value].def.operands().iter())
                .any(|&operand| follows_from(module, operand, family, steps - 1))
}

fn has_loop_with_two_entries(function: &Function) -> bool {
    let cfg = Cfg::new(function);
    let is_header = |block| matches!(function.blocks[block].merge, Some(Merge::Loop { .. }));
    function.order.iter().any(|&block| is_header(block) && cfg.predecessors(block).len() > 2)
}

fn has_construct_in_continue(function: &Function) -> bool {
    function.order.iter().any(|&header| match function.blocks[header].merge {
        Some(Merge::Loop { continuing, .. }) => {
            continuing != header && function.blocks[continuing].merge.is_some()
        }
        _ => false,
    })
}

/// Outside loops, a front end writes each block before its successors.
fn has_block_out_of_order(function: &Function) -> bool {
    let cfg = Cfg::new(function);
    function.order.iter().enumerate().any(|(place, &block)| {
        let mut successors = function.blocks[block].terminator.successors().into_iter();
        cfg.is_reachable(block)
            && successors
                .any(|to| !cfg.dominates(to, block) && function.order[..place].contains(&to))
    })
}

#[test]
fn control_flow_takes_every_shape() {
    let shapes: Vec<Shape> = vec![
        ("a phi with one input", |m| {
            any_value(m, |it| matches!(it, Def::Phi(from) if from.len() == 1))
        }),
        ("equal targets", |m| {
            any_block(
                m,
                |it| matches!(it.terminator, Terminator::Conditional { accept, reject, .. } if accept == reject),
            )
        }),
        ("OpUnreachable", |m| any_block(m, |it| it.terminator == Terminator::Unreachable)),
        ("a block that never runs", |m| {
            any_function(m, |it| Cfg::new(it).reverse_post_order().len() < it.order.len())
        }),
        ("a loop with no preheader", |m| any_function(m, has_loop_with_two_entries)),
        ("a construct in a continue construct", |m| any_function(m, has_construct_in_continue)),
        ("blocks out of order", |m| any_function(m, has_block_out_of_order)),
        ("an uncalled function", |m| m.reachable_functions().len() < m.functions.len()),
        ("a call in a callee", |m| {
            let calls =
                |it: &Function| it.instructions().any(|it| matches!(m[it].def, Def::Call(..)));
            m.functions.iter().filter(|(_, function)| calls(function)).count() > 1
        }),
        ("a chain with no index", |m| any_inst(m, Op::AccessChain, |args| args.len() == 1)),
        ("a pointer in a variable", |m| {
            any_inst(m, Op::Store, |args| m.types.pointee(m[args[1]].ty).is_some())
        }),
        ("debug information", |m| m.has_debug_info),
    ];
    assert_all_appear(&[Profile::Flow], shapes);
}

#[test]
fn results_of_one_family_are_operands_of_another() {
    let shapes: Vec<Shape> = vec![
        ("an atomic's result as an index", |m| {
            any_inst(m, Op::AccessChain, |args| {
                args.iter().any(|&it| follows_from(m, it, Family::Atomic, 4))
            })
        }),
        ("a subgroup result in a loop's variable", |m| {
            any_block(m, |block| {
                matches!(block.merge, Some(Merge::Loop { .. }))
                    && block.body.iter().any(|&it| follows_from(m, it, Family::Subgroup, 5))
            }) && !m.entry_points[0].has_mode(ExecutionMode::MaximallyReconvergesKHR, &[])
        }),
        ("a subgroup barrier", |m| {
            any_inst(m, Op::ControlBarrier, |args| {
                m.constant_bits(args[0]) == Some(Scope::Subgroup as u64)
            })
        }),
        ("flow that is uniform in each subgroup", |m| {
            m.entry_points[0].has_mode(ExecutionMode::SubgroupUniformControlFlowKHR, &[])
        }),
    ];
    assert_all_appear(&[Profile::Flow, Profile::Subgroup, Profile::Atomic], shapes);
}

#[test]
fn operations_share_operands_and_constants() {
    fn args(module: &Module, value: ValueId, op: Op) -> Option<&[ValueId]> {
        module[value].inst().filter(|inst| inst.op == op).map(|inst| &inst.args[..])
    }
    let shapes: Vec<Shape> = vec![
        ("(x + y) - y", |m| {
            any_inst(m, Op::ISub, |outer| {
                args(m, outer[0], Op::IAdd).is_some_and(|it| it[1] == outer[1])
            })
        }),
        ("x << c >> c", |m| {
            any_inst(m, Op::ShiftRightLogical, |outer| {
                m[outer[1]].def.is_constant()
                    && args(m, outer[0], Op::ShiftLeftLogical).is_some_and(|it| it[1] == outer[1])
            })
        }),
        ("x < y && x < z", |m| {
            any_inst(m, Op::LogicalAnd, |sides| match [0, 1].map(|side| m[sides[side]].inst()) {
                [Some(a), Some(b)] if a.op == b.op && a.op.row().family == Family::Integer => {
                    a.args[0] == b.args[0] && a.args[1] != b.args[1] && a.op != Op::INotEqual
                }
                _ => false,
            })
        }),
    ];
    assert_all_appear(&[Profile::Integer], shapes);
}
