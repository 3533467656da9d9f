//! Passes over the formats of `printf`.

use super::{Edit, Subject, edit};
use assay_ir::{Def, Module, ValueId};
use assay_reference::directives;

/// Part of a format, and the argument that it takes.
type Directive = (Vec<u8>, Option<ValueId>);

fn taken_apart(module: &Module, call: ValueId) -> Option<Vec<Directive>> {
    let (&format, args) = module[call].inst()?.args.split_first()?;
    let (format, mut args) = (module.string_at(format)?, args.iter().copied());
    let with_argument = |text: &[u8]| {
        (text.to_vec(), (text[0] == b'%' && text != b"%%").then(|| args.next()).flatten())
    };
    Some(directives(format.strip_suffix(&[0])?).map(with_argument).collect())
}

/// Gives a call a format of its own, if the change makes another of it.
fn rewrite(
    module: &mut Module,
    call: ValueId,
    change: impl FnOnce(&mut Vec<Directive>),
) -> Option<()> {
    let old = taken_apart(module, call)?;
    let mut new = old.clone();
    change(&mut new);
    (new != old).then_some(())?;
    let format = module.add_string(&Vec::from_iter(new.iter().flat_map(|it| it.0.clone())));
    let start = module.add_string_start(format);
    for function in module.functions.handles() {
        let function = &mut module.functions[function];
        for &block in &function.order {
            let body = &mut function.blocks[block].body;
            body.iter()
                .position(|&it| it == call)
                .into_iter()
                .for_each(|at| body.insert(at, start));
        }
    }
    let Def::Inst(inst) = &mut module[call].def else { return None };
    inst.args = [start].into_iter().chain(new.into_iter().filter_map(|it| it.1)).collect();
    Some(())
}

fn each_directive(subject: &Subject) -> Vec<(ValueId, Directive)> {
    let module = subject.observed.module();
    let of_call = |call| taken_apart(module, call).into_iter().flatten().map(move |it| (call, it));
    module.prints().into_iter().flat_map(of_call).collect()
}

/// A call keeps at least one, since an empty format is a case of its own to a compiler.
pub fn drop_directives<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let drop = |(call, dropped): (_, Directive)| {
        edit(move |draft| {
            rewrite(&mut draft.module, call, |all| {
                let place = all.iter().position(|it| *it == dropped).filter(|_| all.len() > 1);
                place.into_iter().for_each(|place| _ = all.remove(place));
            });
        })
    };
    each_directive(subject).into_iter().map(drop).collect()
}

/// Drops each flag of a conversion, its width and its precision.
pub fn plain_conversions<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let conversions = each_directive(subject).into_iter().filter(|(_, it)| it.1.is_some());
    let of_conversion = |(call, (text, arg)): (_, Directive)| {
        let (letter, marks) = (text.last().copied(), options(&text).into_iter().map(|it| it.0));
        marks.map(move |mark| {
            edit(move |draft| {
                rewrite(&mut draft.module, call, |all| {
                    for (text, _) in
                        all.iter_mut().filter(|it| (it.1, it.0.last().copied()) == (arg, letter))
                    {
                        let place = options(text).into_iter().find(|it| it.0 == mark);
                        place.into_iter().for_each(|(_, place)| _ = text.drain(place));
                    }
                });
            })
        })
    };
    conversions.flat_map(of_conversion).collect()
}

/// The optional parts of a conversion: each flag, `w` for the width and `.` for the precision.
fn options(text: &[u8]) -> Vec<(u8, std::ops::Range<usize>)> {
    let past = |start: usize, set: &[u8]| {
        start + text[start..].iter().take_while(|it| set.contains(it)).count()
    };
    let width = past(1, b"-+ #0");
    let precision = past(width, b"0123456789");
    let flags = (1..width).map(|at| (text[at], at..at + 1));
    let numbers = [(b'w', width..precision), (b'.', precision..past(precision, b".0123456789"))];
    flags.chain(numbers).filter(|(_, place)| !place.is_empty()).collect()
}

/// What a call's conversions are made of: their options as above, `v` for a vector, their length
/// modifiers, and their letters.
pub fn format_marks(module: &Module, call: ValueId) -> Vec<u8> {
    let conversions = taken_apart(module, call).into_iter().flatten().filter(|it| it.0[0] == b'%');
    let marks = |(text, _): Directive| {
        let letters =
            text[1..].iter().copied().filter(|&it| it.is_ascii_alphabetic() || it == b'%');
        Vec::from_iter(options(&text).into_iter().map(|it| it.0).chain(letters))
    };
    conversions.flat_map(marks).collect()
}
