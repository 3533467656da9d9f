//! Blocks, branches, phis and calls.

use super::{Backend, Lowered};
use crate::{
    Error,
    divergence::Divergence,
    flow::Flow,
    machine::{Block, Edge, Exit, Operand, Register},
    select::{Emitter, Parts},
};
use assay_ir::{BlockId, Def, Family, Function, FunctionId, Terminator, ValueId};
use std::{collections::HashMap, rc::Rc};

const DEEPEST_CALL: usize = 64;

/// The instructions and registers of a program, with every call expanded.
const MOST_WORK: usize = 1 << 22;

/// The blocks so far. Until `finish`, the target of an edge is a label.
#[derive(Default)]
pub struct Code {
    blocks: Vec<Block>,
    /// The block of each label.
    labels: Vec<usize>,
    analyses: HashMap<FunctionId, Rc<(Flow, Divergence)>>,
    depth: usize,
    work: usize,
}

impl Code {
    /// The first of this many new labels.
    fn reserve(&mut self, count: usize) -> usize {
        self.labels.resize(self.labels.len() + count, 0);
        self.labels.len() - count
    }

    /// Makes a label stand for the block that is being written.
    fn place(&mut self, label: usize) {
        self.labels[label] = self.blocks.len();
    }

    fn close(&mut self, emitter: &Emitter, exit: Exit) {
        self.blocks.push(Block { code: emitter.take_code(), exit });
    }

    pub fn finish(mut self, emitter: &Emitter) -> Vec<Block> {
        self.close(emitter, Exit::always(None));
        for edge in self.blocks.iter_mut().flat_map(|block| block.exit.edges_mut()) {
            edge.target = self.labels[edge.target];
        }
        self.blocks
    }
}

/// One expansion of a function. Its labels are one for each block, then one for each loop's common
/// latch, then one for what follows the call.
struct Frame<'a> {
    function: &'a Function,
    flow: &'a Flow,
    divergence: &'a Divergence,
    first_label: usize,
    result: Parts,
}

impl Frame<'_> {
    fn latch_label(&self, header: usize) -> usize {
        self.first_label + self.flow.order.len() + header
    }

    fn return_label(&self) -> usize {
        self.latch_label(self.flow.order.len())
    }
}

fn jump(target: usize) -> Exit {
    Exit::always(Some(Edge { target, copies: Vec::new() }))
}

impl Backend<'_> {
    /// Emits a function's blocks where it is called, and gives its result.
    pub(super) fn expand(
        &mut self,
        id: FunctionId,
        arguments: Vec<Lowered>,
    ) -> Result<Parts, Error> {
        let (module, emitter) = (self.unit.module, &self.unit.emitter);
        let function = &module.functions[id];
        let analyses = self.analyse(id)?;
        let (flow, divergence) = &*analyses;
        let first_label = self.code.reserve(2 * flow.order.len() + 1);
        let result = self.fresh(self.unit.shapes.leaves(function.result)?, true);
        let frame = Frame { function, flow, divergence, first_label, result };
        self.enter(function, arguments)?;
        for phi in function.instructions().filter(|&v| matches!(module[v].def, Def::Phi(_))) {
            let leaves = self.unit.shapes.leaves(module[phi].ty)?;
            self.values[phi.index()] = Some(self.fresh(leaves, !divergence.is_uniform(phi)).into());
        }
        self.code.depth += 1;
        for at in 0..flow.order.len() {
            self.block(&frame, at)?;
        }
        self.code.depth -= 1;
        self.code.place(frame.return_label());
        self.code.work += flow.order.len();
        let registers = emitter.registers();
        if self.code.work + (registers.uniform + registers.vector) as usize > MOST_WORK {
            return Err(Error::too_large("the program with its calls expanded"));
        }
        Ok(frame.result)
    }

    fn analyse(&mut self, id: FunctionId) -> Result<Rc<(Flow, Divergence)>, Error> {
        let module = self.unit.module;
        let function = &module.functions[id];
        if function.order.is_empty() {
            return Err(Error::Unsupported("a call of an imported function".into()));
        } else if self.code.depth > DEEPEST_CALL {
            return Err(Error::too_large("the depth of calls"));
        } else if let Some(known) = self.code.analyses.get(&id) {
            return Ok(known.clone());
        }
        let flow = Flow::new(function, module.environment())?;
        let divergence =
            Divergence::new(module, function, &flow, self.code.depth == 0, self.unit.faults);
        Ok(self.code.analyses.entry(id).or_insert(Rc::new((flow, divergence))).clone())
    }

    fn fresh(&self, count: usize, vector: bool) -> Parts {
        (0..count).map(|_| Operand::Register(self.unit.emitter.register(vector))).collect()
    }

    fn block(&mut self, frame: &Frame, at: usize) -> Result<(), Error> {
        let (module, emitter, flow) = (self.unit.module, &self.unit.emitter, frame.flow);
        self.code.place(frame.first_label + at);
        for &value in &frame.function.blocks[flow.order[at]].body {
            let mut lowered = match &module[value].def {
                Def::Inst(inst) => self.instruction(value, inst)?,
                Def::Call(callee, args) => {
                    let args =
                        args.iter().map(|&arg| self.lowered(arg)).collect::<Result<_, _>>()?;
                    self.expand(*callee, args)?.into()
                }
                _ => continue,
            };
            self.settle(frame.divergence, value, &mut lowered.parts);
            self.code.work += 1 + lowered.parts.len();
            if self.code.work > MOST_WORK {
                return Err(Error::too_large("the program with its calls expanded"));
            }
            self.values[value.index()] = Some(lowered);
        }
        let exit = self.exit(frame, at)?;
        self.code.close(emitter, exit);
        let mut header = flow.innermost(at);
        while let Some(ended) = header.filter(|&header| flow.loop_end[header] == Some(at)) {
            if !flow.has_single_latch(ended) {
                self.code.place(frame.latch_label(ended));
                self.code.close(emitter, jump(frame.first_label + ended));
            }
            header = flow.enclosing[ended];
        }
        Ok(())
    }

    /// Moves a result to the kind of register that the divergence analysis asks for.
    fn settle(&self, divergence: &Divergence, value: ValueId, parts: &mut Parts) {
        let family = self.unit.module[value].op().map(|op| op.row().family);
        let computes = matches!(family, Some(Family::Integer | Family::Floating | Family::Logic));
        for part in parts {
            match part {
                Operand::Register(Register::Uniform(_)) if divergence.escapes(value) => {
                    *part = self.unit.emitter.copy(*part, true);
                }
                Operand::Register(Register::Vector(_))
                    if computes && divergence.is_uniform(value) =>
                {
                    *part = self.unit.emitter.copy(*part, false);
                }
                _ => {}
            }
        }
    }

    fn exit(&self, frame: &Frame, at: usize) -> Result<Exit, Error> {
        let edge = |target| self.edge(frame, at, target);
        let scalar = |value| self.lowered(value).map(|lowered| lowered.parts[0]);
        Ok(match frame.function.blocks[frame.flow.order[at]].terminator {
            Terminator::Branch(target) => Exit::always(Some(edge(target)?)),
            Terminator::Conditional { condition, accept, reject } => Exit {
                selector: scalar(condition)?,
                cases: vec![(1, edge(accept)?)],
                otherwise: Some(edge(reject)?),
            },
            Terminator::Switch { selector, default, ref cases } => Exit {
                selector: scalar(selector)?,
                cases: cases
                    .iter()
                    .map(|&(case, to)| Ok((case, edge(to)?)))
                    .collect::<Result<_, Error>>()?,
                otherwise: Some(edge(default)?),
            },
            Terminator::Return(value) => {
                let parts =
                    value.map(|value| self.lowered(value)).transpose()?.unwrap_or_default().parts;
                let copies = self.copies(&frame.result, &parts);
                Exit::always(Some(Edge { target: frame.return_label(), copies }))
            }
            Terminator::Unreachable => Exit::always(None),
        })
    }

    fn edge(&self, frame: &Frame, from: usize, target: BlockId) -> Result<Edge, Error> {
        let (mut registers, mut sources) = (Parts::new(), Parts::new());
        for &phi in &frame.function.blocks[target].body {
            let Def::Phi(incoming) = &self.unit.module[phi].def else { break };
            if let Some(&(_, value)) =
                incoming.iter().find(|(block, _)| *block == frame.flow.order[from])
            {
                registers.extend(self.lowered(phi)?.parts);
                sources.extend(self.lowered(value)?.parts);
            }
        }
        let to = frame.flow.position(target).unwrap_or(from);
        // All lanes of an iteration gather before any starts the next.
        let gathers = to <= from && !frame.flow.has_single_latch(to);
        let target = if gathers { frame.latch_label(to) } else { frame.first_label + to };
        Ok(Edge { target, copies: self.copies(&registers, &sources) })
    }

    /// Copies that act as if made at once: a source that is also a target is saved first.
    fn copies(&self, targets: &[Operand], sources: &[Operand]) -> Vec<(Register, Operand)> {
        let registers = || targets.iter().filter_map(|target| target.register());
        let written: std::collections::HashSet<_> = registers().collect();
        let (mut saves, mut copies) = (Vec::new(), Vec::new());
        for (target, &source) in registers().zip(sources) {
            match source.register() {
                Some(register) if register == target => {}
                Some(register) if written.contains(&register) => {
                    let saved = self.unit.emitter.register(source.is_vector());
                    saves.push((saved, source));
                    copies.push((target, Operand::Register(saved)));
                }
                _ => copies.push((target, source)),
            }
        }
        saves.append(&mut copies);
        saves
    }
}
