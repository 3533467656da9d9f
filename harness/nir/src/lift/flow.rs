//! Blocks, phis and the constructs around them.
//!
//! Selections and loops keep their merge blocks, at which the interpreter's lanes reconverge as
//! NIR's do.

use super::{Call, Lifter, alu};
use crate::{
    Result, changed,
    code::{Words, type_of_bits},
    text::{Block, Definition, Index, Instruction, Jump, Node, Operation, Source},
    unknown,
};
use assay_ir::{
    BlockId, Build, Def, Merge, Terminator, Value, ValueId,
    spirv::{LoopControl, SelectionControl},
};
use smallvec::SmallVec;
use std::collections::{BTreeMap, HashMap};

struct Flow<'a, 'c> {
    lifter: &'a Lifter<'c>,
    values: HashMap<u32, Words<'c>>,
    results: BTreeMap<usize, Vec<ValueId>>,
    /// By NIR's number: the block that a jump goes to, and the one that holds the last instruction.
    starts: HashMap<u32, BlockId>,
    ends: HashMap<u32, BlockId>,
    /// They are filled in last, since a source may come later in the text.
    phis: Vec<(Words<'c>, &'a [(u32, Source)])>,
    /// The header and the merge block of each loop around the current block.
    loops: Vec<(BlockId, BlockId)>,
}

/// Writes the body, and gives the values that each line defines.
pub fn function<'a>(lifter: &'a Lifter, body: &'a [Node]) -> Result<BTreeMap<usize, Vec<ValueId>>> {
    let mut flow = Flow {
        lifter,
        values: HashMap::new(),
        results: BTreeMap::new(),
        starts: HashMap::new(),
        ends: HashMap::new(),
        phis: Vec::new(),
        loops: Vec::new(),
    };
    let (first, exit) = (flow.start_of(body)?, lifter.code.writer().new_block());
    flow.end(Terminator::Branch(first));
    flow.nodes(body, exit, None)?;
    lifter.code.writer().enter(exit);
    flow.fill_phis()?;
    match flow.starts.keys().all(|number| flow.ends.contains_key(number)) {
        true => Ok(flow.results),
        false => changed("a jump goes to no block"),
    }
}

impl<'a, 'c> Flow<'a, 'c> {
    fn end(&self, terminator: Terminator) {
        self.lifter.code.writer().end(terminator);
    }

    fn start(&mut self, number: u32) -> BlockId {
        *self.starts.entry(number).or_insert_with(|| self.lifter.code.writer().new_block())
    }

    /// Every list of nodes starts with a block, and so does what follows a construct.
    fn start_of(&mut self, nodes: &[Node]) -> Result<BlockId> {
        match nodes.first() {
            Some(Node::Block(block)) => Ok(self.start(block.number)),
            _ => changed("a construct has no block beside it"),
        }
    }

    /// The last block goes on to `after`. If the nodes are a loop's body, `heading` annotates the first.
    fn nodes(
        &mut self,
        nodes: &'a [Node],
        after: BlockId,
        mut heading: Option<Merge>,
    ) -> Result<()> {
        for (index, node) in nodes.iter().enumerate() {
            let rest = &nodes[index + 1..];
            match node {
                Node::Block(block) => {
                    self.block(block, heading.take())?;
                    let terminator = match (&block.jump, rest.first()) {
                        (Some(jump), None | Some(Node::Block(_))) => self.jump(jump)?,
                        (Some(_), _) => return changed("a construct follows a jump"),
                        (None, None) => Terminator::Branch(after),
                        (None, Some(Node::Block(next))) => {
                            Terminator::Branch(self.start(next.number))
                        }
                        (None, Some(Node::Loop(body))) => Terminator::Branch(self.start_of(body)?),
                        (None, Some(Node::If { .. })) => continue,
                    };
                    self.end(terminator);
                }
                Node::If { line, condition, accept, reject } => {
                    let merge = self.start_of(rest)?;
                    let targets = [self.start_of(accept)?, self.start_of(reject)?];
                    let branch = self.conditional(*line, condition, targets)?;
                    self.lifter.code.writer().current().merge =
                        Some(Merge::Selection { merge, control: SelectionControl::NONE });
                    self.end(branch);
                    self.nodes(accept, merge, None)?;
                    self.nodes(reject, merge, None)?;
                }
                Node::Loop(body) => {
                    let (header, merge) = (self.start_of(body)?, self.start_of(rest)?);
                    let (control, parameters) = (LoopControl::NONE, Vec::new());
                    self.loops.push((header, merge));
                    let heading = Merge::Loop { merge, continuing: header, control, parameters };
                    self.nodes(body, header, Some(heading))?;
                    self.loops.pop();
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, block: &'a Block, heading: Option<Merge>) -> Result<()> {
        let (start, code) = (self.start(block.number), self.lifter.code);
        code.writer().enter(start);
        let is_phi = |each: &&Instruction| matches!(each.operation, Operation::Phi(_));
        let (phis, rest) =
            block.instructions.split_at(block.instructions.iter().take_while(is_phi).count());
        phis.iter().try_for_each(|phi| self.instruction(phi))?;
        if heading.is_some() {
            // A block has one annotation, and the rest of this one may head a selection.
            let writer = &mut *code.writer();
            let body = writer.new_block();
            writer.current().merge = heading;
            writer.end(Terminator::Branch(body));
            writer.enter(body);
        }
        rest.iter().try_for_each(|instruction| self.instruction(instruction))?;
        match self.ends.insert(block.number, code.writer().cursor.block) {
            None => Ok(()),
            Some(_) => changed("two blocks have one number"),
        }
    }

    fn jump(&mut self, jump: &Jump) -> Result<Terminator> {
        Ok(match (jump, self.loops.last()) {
            (Jump::Return, _) => Terminator::Return(None),
            (Jump::Break, Some(&(_, merge))) => Terminator::Branch(merge),
            (Jump::Continue, Some(&(header, _))) => Terminator::Branch(header),
            (Jump::Break | Jump::Continue, None) => return changed("a jump leaves no loop"),
            (Jump::Goto(target), _) => Terminator::Branch(self.start(*target)),
            (Jump::GotoIf { line, condition, accept, reject }, _) => {
                let targets = [self.start(*accept), self.start(*reject)];
                self.conditional(*line, condition, targets)?
            }
        })
    }

    fn conditional(
        &self,
        line: usize,
        source: &Source,
        [accept, reject]: [BlockId; 2],
    ) -> Result<Terminator> {
        self.lifter.code.writer().line = line;
        let [condition] = self.source(source)?[..] else {
            return changed("a condition is a vector");
        };
        Ok(Terminator::Conditional { condition: condition.is_nonzero().id, accept, reject })
    }

    fn source(&self, source: &Source) -> Result<Words<'c>> {
        let picked = self.values.get(&source.number).and_then(|words| match source.swizzle[..] {
            [] => Some(words.clone()),
            _ => {
                source.swizzle.iter().map(|&index| words.get(usize::from(index)).copied()).collect()
            }
        });
        picked.map_or_else(|| changed("an operand is not defined"), Ok)
    }

    fn sources(&self, sources: &[Source]) -> Result<SmallVec<[Words<'c>; 3]>> {
        sources.iter().map(|source| self.source(source)).collect()
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Result<()> {
        let Instruction { line, defines, operation } = instruction;
        let (lifter, code) = (self.lifter, self.lifter.code);
        code.writer().line = *line;
        let words: Words = match (operation, *defines) {
            (Operation::Intrinsic(intrinsic), defines) => {
                let sources = &self.sources(&intrinsic.sources)?;
                lifter.intrinsic(&Call { intrinsic, name: intrinsic.name, sources, defines })?
            }
            (_, None) => Words::new(),
            (Operation::Constant(values), Some(result)) => {
                values.iter().map(|&value| code.constant(result.bits, value)).collect()
            }
            // Any value would be right, and back ends mostly leave this one.
            (Operation::Undefined, Some(result)) => {
                Words::from_elem(code.constant(result.bits, 0), result.components)
            }
            (Operation::Phi(incoming), Some(result)) => self.phi(result, incoming),
            (Operation::Element { array, index, stride }, Some(_)) => {
                let index = match index {
                    Index::Fixed(index) => code.u32(*index as u64),
                    Index::Value(index) => self.source(index)?[0].sign_extended(32),
                };
                self.source(array)?
                    .iter()
                    .map(|&start| start + index * u64::from(*stride))
                    .collect()
            }
            (Operation::Alu(name, sources), Some(result)) => {
                match alu::operation(name, result, &self.sources(sources)?, lifter.header) {
                    Some(words) => words,
                    None => return unknown(format_args!("`{name}` in {} bits", result.bits)),
                }
            }
        };
        let Some(result) = defines else { return Ok(()) };
        let ty = type_of_bits(result.bits);
        if words.len() != result.components || words.iter().any(|word| word.ty() != ty) {
            return changed("a result has another size than its operation gives");
        }
        self.results.insert(*line, words.iter().map(|word| word.id).collect());
        match self.values.insert(result.number, words) {
            None => Ok(()),
            Some(_) => changed("a value is defined twice"),
        }
    }

    fn phi(&mut self, result: Definition, incoming: &'a [(u32, Source)]) -> Words<'c> {
        let (code, scalar) = (self.lifter.code, type_of_bits(result.bits));
        let ty = code.scalar_type(scalar);
        let empty =
            |_| code.word(code.writer().place(Value::new(ty, Def::Phi(Vec::new()))), scalar);
        let words: Words = (0..result.components).map(empty).collect();
        self.phis.push((words.clone(), incoming));
        words
    }

    fn fill_phis(&self) -> Result<()> {
        for (phis, incoming) in &self.phis {
            for (number, source) in *incoming {
                let Some(&from) = self.ends.get(number) else {
                    return changed("a phi names no block");
                };
                for (phi, word) in phis.iter().zip(self.source(source)?) {
                    self.lifter.code.writer().add_incoming(phi.id, from, word.id);
                }
            }
        }
        Ok(())
    }
}
