//! From the text of a case file to a [`Case`].

use super::{
    Buffer, Case, CaseModule, Check, Claim, Comparison, Expectation, MAX_BUFFER_BYTES, Probe,
    Region, Run, Step, draws, images, numbers, schema,
};
use crate::host::stored::Header;
use anyhow::{Context, anyhow, bail, ensure};
use assay_ir::{
    Argument, Bindings, Descriptor, DeviceAddress, Dispatch, Environment, Pipeline, ScalarType,
    Stage, SubgroupRequest, SubgroupSize, Work,
};
use std::collections::HashMap;

pub fn parse(source: &str, default_name: &str) -> anyhow::Result<Case> {
    toml::from_str::<Header>(source)?.admit::<schema::File>("it")?;
    let file: schema::File = toml::from_str(source)?;
    let mut case = Case::new(file.name.as_deref().unwrap_or(default_name), file.environment);
    case.about = file.about.map(|about| about.replace("\r\n", "\n"));
    case.assumes.extend(file.assumes);
    case.passes = file.passes;
    case.schedule = file.schedule;
    for feature in &file.requires {
        case.requires.insert(feature.parse().map_err(|error| anyhow!("in `requires`: {error}"))?);
    }
    case.modules =
        file.module.iter().map(|found| module(found, source)).collect::<Result<_, _>>()?;
    case.buffers = buffers(&file.buffer)?;

    let names = Names {
        environment: case.environment,
        modules: index("module", file.module.iter().map(|module| &module.name))?,
        buffers: index("buffer", file.buffer.iter().map(|buffer| &buffer.name))?,
        contents: &case.buffers,
    };
    for (step, number) in file.step.iter().zip(1..) {
        case.steps.push(names.step(step).with_context(|| format!("in step {number}"))?);
    }
    for check in &file.check {
        let outputs = names
            .regions(&check.outputs)
            .with_context(|| format!("in the check `{}`", check.name))?;
        case.checks.push(Check { name: check.name.clone(), outputs });
    }
    ensure!(!case.steps.is_empty(), "it has no [[step]], so there is nothing to run");
    Ok(case)
}

fn module(module: &schema::Module, source: &str) -> anyhow::Result<CaseModule> {
    let assembly = module.assembly.get_ref();
    let context = || {
        let start = source[..module.assembly.span().start].matches('\n').count() + 1;
        format!("in the module `{}`, whose assembly opens at line {start}", module.name)
    };
    CaseModule::assemble(&module.name, assembly).with_context(context)
}

fn buffers(buffers: &[schema::Buffer]) -> anyhow::Result<Vec<Buffer>> {
    let context = |buffer: &schema::Buffer| format!("in the buffer `{}`", buffer.name);
    let mut total = 0usize;
    for buffer in buffers {
        let size = element(&buffer.element).and_then(|ty| numbers::size(&buffer.values, ty));
        total = total.saturating_add(size.with_context(|| context(buffer))?);
    }
    ensure!(total <= MAX_BUFFER_BYTES, "its buffers take {total} bytes, and the limit is 1 GiB");
    let read = |buffer: &schema::Buffer| {
        let element = element(&buffer.element)?;
        let bytes =
            numbers::parse_bytes(&buffer.values, element).with_context(|| context(buffer))?;
        Ok(Buffer { name: buffer.name.clone(), element, bytes })
    };
    buffers.iter().map(read).collect()
}

fn element(name: &str) -> anyhow::Result<ScalarType> {
    name.parse().map_err(anyhow::Error::msg)
}

fn index<'a>(
    kind: &str,
    names: impl Iterator<Item = &'a String>,
) -> anyhow::Result<HashMap<&'a str, usize>> {
    let mut indices = HashMap::new();
    for (place, name) in names.enumerate() {
        ensure!(indices.insert(name.as_str(), place).is_none(), "two {kind}s are named `{name}`");
    }
    Ok(indices)
}

/// Turns the names that steps and checks use into indices.
struct Names<'a> {
    environment: Environment,
    modules: HashMap<&'a str, usize>,
    buffers: HashMap<&'a str, usize>,
    contents: &'a [Buffer],
}

impl Names<'_> {
    fn buffer(&self, name: &str) -> anyhow::Result<usize> {
        self.buffers.get(name).copied().with_context(|| format!("no [[buffer]] is named `{name}`"))
    }

    fn module(&self, name: &str) -> anyhow::Result<usize> {
        self.modules.get(name).copied().with_context(|| format!("no [[module]] is named `{name}`"))
    }

    fn size(&self, buffer: usize) -> usize {
        self.contents[buffer].bytes.len()
    }

    fn pair_of_one_size(&self, first: &str, second: &str) -> anyhow::Result<(usize, usize)> {
        let pair = (self.buffer(first)?, self.buffer(second)?);
        ensure!(self.size(pair.0) == self.size(pair.1), "`{first}` and `{second}` differ in size");
        Ok(pair)
    }

    fn region(&self, text: &str) -> anyhow::Result<Region> {
        let parts = || {
            let (name, range) = text.strip_suffix(']')?.rsplit_once('[')?;
            let (start, end) = range.split_once("..")?;
            Some((name, start.trim().parse::<usize>().ok()?, end.trim().parse::<usize>().ok()?))
        };
        let (name, offset, end) = parts()
            .with_context(|| format!("`{text}` is not a range of bytes like `out[0..64]`"))?;
        let buffer = self.buffer(name)?;
        let size = self.size(buffer);
        ensure!(offset <= end && end <= size, "`{text}` is not within the buffer's {size} bytes");
        Ok(Region { buffer, offset, length: end - offset })
    }

    fn regions(&self, texts: &[String]) -> anyhow::Result<Vec<Region>> {
        texts.iter().map(|text| self.region(text)).collect()
    }

    fn step(&self, step: &schema::Step) -> anyhow::Result<Step> {
        Ok(match step {
            schema::Step::Dispatch(dispatch) => Step::Run(self.dispatch(dispatch)?),
            schema::Step::Draw(draw) => Step::Run(self.draw(draw)?),
            schema::Step::Probe(probe) => Step::Expect(self.probe(probe)?),
            schema::Step::Copy(copy) => {
                let (from, to) = self.pair_of_one_size(&copy.from, &copy.to)?;
                Step::Copy { from, to }
            }
            schema::Step::Expect(expect) => Step::Expect(Expectation {
                buffer: self.buffer(&expect.buffer)?,
                claim: self.claim(expect)?,
                line: expect.line,
            }),
        })
    }

    fn dispatch(&self, dispatch: &schema::Dispatch) -> anyhow::Result<Run> {
        let mut stage = self.stage(&dispatch.stage())?;
        for name in &dispatch.libraries {
            let library = self.module(name)?;
            ensure!(self.environment == Environment::OpenCl, "only a kernel takes `libraries`");
            ensure!(stage.modules().all(|it| it != library), "`{name}` is linked twice");
            stage.libraries.push(library);
        }
        let mut run =
            Run::new(Pipeline::new(stage), Work::Dispatch(Dispatch::new(dispatch.groups)));
        run.set_local(dispatch.local);
        run.bindings = self.bindings(&dispatch.bindings())?;
        run.lane_record =
            dispatch.lane_record.as_deref().map(|text| self.region(text)).transpose()?;
        run.atomic_records = self.regions(&dispatch.atomic_records)?;
        Ok(run)
    }

    fn draw(&self, entry: &draws::Entry) -> anyhow::Result<Run> {
        let (first, later) = entry.stage.split_first().context("a draw needs a `stage`")?;
        let mut pipeline = Pipeline::new(self.stage(first)?);
        for stage in later {
            pipeline.push(self.stage(stage)?);
        }
        let draw = entry.draw(|name| self.buffer(name))?;
        draws::check(&draw, self.environment, self.contents)?;
        let mut run = Run::new(pipeline, Work::Draw(Box::new(draw)));
        run.bindings = self.bindings(&entry.bindings())?;
        Ok(run)
    }

    fn stage(&self, given: &schema::Stage) -> anyhow::Result<Stage> {
        let mut stage = Stage::new(self.module(&given.module)?, &given.entry);
        stage.subgroups = SubgroupRequest {
            size: given.subgroup_size.map(|size| match size {
                schema::SubgroupSize::Min => SubgroupSize::Smallest,
                schema::SubgroupSize::Max => SubgroupSize::Largest,
                schema::SubgroupSize::Exactly(size) => SubgroupSize::Exactly(size),
            }),
            full: given.full_subgroups,
            varying: given.varying_subgroup_size,
        };
        for (id, bits) in &given.specialize {
            let id = id.parse().with_context(|| format!("`{id}` is not a SpecId"))?;
            stage.specializations.insert(id, numbers::parse_bits(bits, ScalarType::unsigned(64))?);
        }
        Ok(stage)
    }

    fn bindings(&self, given: &schema::Bindings) -> anyhow::Result<Bindings> {
        let mut bindings = Bindings::default();
        bindings.push_constants =
            given.push.as_deref().map(|name| self.buffer(name)).transpose()?;
        for (name, binding) in given.buffers.iter().zip(0..) {
            let buffer = self.buffer(name)?;
            match self.environment {
                Environment::Vulkan => {
                    bindings.descriptors.push(Descriptor::storage(binding, buffer))
                }
                Environment::OpenCl => bindings.arguments.push(Argument::Buffer(buffer)),
            }
        }
        for bind in &given.bind {
            bindings.descriptors.push(self.descriptor(bind)?);
        }
        for image in &given.image {
            bindings.images.push(image.descriptor(|name| self.buffer(name))?);
        }
        images::check(&bindings, self.environment, self.contents)?;
        for argument in &given.argument {
            bindings.arguments.push(match argument {
                schema::Argument::Buffer(name) => Argument::Buffer(self.buffer(name)?),
                schema::Argument::Value(name) => Argument::Value(self.buffer(name)?),
                schema::Argument::LocalBytes(bytes) => Argument::Local(*bytes),
            });
        }
        for address in &given.address {
            let (holder, buffer) = (self.buffer(&address.holder)?, self.buffer(&address.of)?);
            let address = DeviceAddress::new(holder, address.at, buffer, address.offset);
            bindings.addresses.push(address);
        }
        super::addresses::check(&bindings.addresses, self.environment, self.contents)?;
        match self.environment {
            Environment::Vulkan => ensure!(
                bindings.arguments.is_empty(),
                "only a kernel takes an `argument`: use `bind`"
            ),
            Environment::OpenCl => {
                ensure!(bindings.descriptors.is_empty(), "a kernel takes no `bind`: use `argument`")
            }
        }
        Ok(bindings)
    }

    fn probe(&self, given: &schema::Probe) -> anyhow::Result<Expectation> {
        let buffer = self.buffer(&given.buffer)?;
        let mut probe = Probe::new(given.format, given.size, given.colour.clone());
        (probe.width, probe.origin) = (given.width, given.origin);
        if let Some(text) = &given.tolerance {
            probe.tolerances = numbers::parse_tolerances(text)?;
        }
        probe.check(self.size(buffer))?;
        Ok(Expectation { buffer, claim: Claim::Pixels(probe), line: given.line })
    }

    fn descriptor(&self, bind: &schema::Bind) -> anyhow::Result<Descriptor> {
        let schema::Bind { set, binding, element, kind, offset, range, dynamic_offset, .. } = *bind;
        let buffer = self.buffer(&bind.buffer)?;
        let start = offset.saturating_add(dynamic_offset.unwrap_or(0).into());
        let size = self.size(buffer) as u64;
        ensure!(
            start.saturating_add(range.unwrap_or(0)) <= size,
            "binding {set}:{binding} is not within the {size} bytes of `{}`",
            bind.buffer
        );
        Ok(Descriptor { set, binding, element, kind, buffer, offset, range, dynamic_offset })
    }

    fn claim(&self, expect: &schema::Expect) -> anyhow::Result<Claim> {
        let buffer = self.buffer(&expect.buffer)?;
        let element =
            expect.element.as_deref().map_or(Ok(self.contents[buffer].element), element)?;
        match (&expect.values, &expect.other) {
            (Some(values), None) => Ok(Claim::Values {
                element,
                comparison: comparison(expect)?,
                values: numbers::parse_expected(values, element, expect.offset, self.size(buffer))?,
            }),
            (None, Some(other)) => {
                let (_, other) = self.pair_of_one_size(&expect.buffer, other)?;
                ensure!(
                    expect.offset == 0,
                    "`other` compares whole buffers, and takes no `offset`"
                );
                match comparison(expect)? {
                    Comparison::Equal => Ok(Claim::SameBytes { other }),
                    Comparison::Within(tolerance) => {
                        Ok(Claim::CloseTo { other, element, tolerance })
                    }
                    _ => bail!("`other` goes only with `tolerance`"),
                }
            }
            _ => bail!("an expectation needs either `values` or `other`"),
        }
    }
}

fn comparison(expect: &schema::Expect) -> anyhow::Result<Comparison> {
    use schema::Compare;
    let compare = expect.compare.unwrap_or(Compare::Equal);
    Ok(match (compare, expect.tolerance, expect.tolerance_percent) {
        (Compare::Equal, None, None) => Comparison::Equal,
        (Compare::NotEqual, None, None) => Comparison::NotEqual,
        (Compare::Less, None, None) => Comparison::Less,
        (Compare::LessOrEqual, None, None) => Comparison::LessOrEqual,
        (Compare::Greater, None, None) => Comparison::Greater,
        (Compare::GreaterOrEqual, None, None) => Comparison::GreaterOrEqual,
        (Compare::Equal, Some(tolerance), None) => Comparison::Within(tolerance),
        (Compare::Equal, None, Some(percent)) => Comparison::WithinPercent(percent),
        _ => bail!("give one tolerance at most, and only with `compare = \"==\"`"),
    })
}
