//! A case as a C program: tables that describe it, between the two halves of a fixed runner.

mod atomics;
mod draws;
mod images;
mod kernels;
mod opengl;
mod requirements;
mod syntax;

use super::{
    forecast::{Cell, Forecast, ForecastStep, RunForecast, Variant},
    heading,
};
use assay_ir::{Argument, DescriptorKind, Environment, Run, ScalarType, SubgroupSize, text};
use assay_oracle::{
    case::{Case, bits_at},
    needs::admit,
};
use syntax::{comment, list, rows, string};

/// Parts each fixed file into its declarations and its code.
const MIDDLE: &str = "/*@*/\n";
/// Where the code for images goes, or what stands in for it.
const IMAGES: &str = "/*images*/\n";
const NO_IMAGES: &str = "#define describe_image(...) abort()\n#define copy_images(...)\n";
/// Likewise for draws.
const DRAWS: &str = "/*draws*/\n";
const NO_DRAWS: &str = "#define compile_draw(...) VK_NULL_HANDLE\n#define attach(...)\n#define record_draw(...) abort()\n#define read_attachments(...)\n";

pub(super) fn program(forecast: &Forecast) -> anyhow::Result<String> {
    let (api, library) = match forecast.case.environment {
        _ if forecast.is_opengl => (include_str!("opengl.c"), "EGL -lGL"),
        Environment::Vulkan => (include_str!("vulkan.c"), "vulkan"),
        Environment::OpenCl => (include_str!("opencl.c"), "OpenCL"),
    };
    let halves = |file: &'static str| file.split_once(MIDDLE).unwrap_or_default();
    let ((common_types, common_code), (api_types, api_code)) =
        (halves(include_str!("common.c")), halves(api));
    let has_draws = !forecast.is_opengl && forecast.case.runs().any(|run| run.draw().is_some());
    let (draw_types, draw_code) = halves(if has_draws { include_str!("draws.c") } else { "" });
    let api_code = api_code.replace(DRAWS, if has_draws { draw_code } else { NO_DRAWS });
    let has_images = has_draws || forecast.case.runs().any(|run| !run.bindings.images.is_empty());
    let api_code =
        api_code.replace(IMAGES, if has_images { include_str!("images.c") } else { NO_IMAGES });
    let races =
        forecast.runs().flat_map(|foreseen| &foreseen.variants).any(|it| !it.locations.is_empty());
    let (atomic_types, atomic_code) = halves(if races { include_str!("atomics.c") } else { "" });
    let prints = forecast.runs().flat_map(|it| &it.variants).any(|it| it.printout.is_some());
    let (text_types, text_code) = halves(if prints { include_str!("printing.c") } else { "" });
    let about: String =
        heading(forecast.case).iter().map(|line| format!(" * {}\n", comment(line))).collect();
    let case = Tables::of(forecast)?;
    let needs = match forecast.is_opengl {
        true => opengl::extensions(forecast),
        false => requirements::tables(forecast)?,
    };
    Ok(format!(
        "/*\n{about} *\n *   cc repro.c -l{library} -o repro && ./repro [PART OF THE DEVICE'S NAME]\n *\n \
         * Exits 1 on a wrong result, a crash, a hang or a refusal, 0 if every result is allowed,\n \
         * and 77 if the device lacks what the case needs.\n */\n\
         {common_types}{atomic_types}{text_types}{api_types}{draw_types}/* ---- The case ---- */\n\n{case}\n{needs}\n\
         /* ---- The runner, which is the same for every case ---- */\n\n{text_code}{api_code}\n{atomic_code}\n{common_code}"
    ))
}

struct Tables<'a> {
    forecast: &'a Forecast<'a>,
    /// Each with its name and element. A probe's record follows those of the case.
    buffers: Vec<(&'a str, ScalarType, &'a [u8])>,
    modules: String,
}

impl<'a> Tables<'a> {
    fn of(forecast: &'a Forecast) -> anyhow::Result<String> {
        let buffers = forecast
            .case
            .buffers
            .iter()
            .map(|each| (&*each.name, each.element, &*each.bytes))
            .collect();
        let mut tables = Self { forecast, buffers, modules: String::new() };
        for (index, module) in
            forecast.case.modules.iter().enumerate().filter(|_| !forecast.is_opengl)
        {
            if forecast.runs().any(|foreseen| foreseen.run.pipeline.modules().any(|it| it == index))
            {
                tables.add_module(&format!("module_{index}"), &module.words)?;
            }
        }
        let mut steps = Vec::new();
        for step in &forecast.steps {
            steps.push(match step {
                ForecastStep::Copy { from, to } => format!("{{.from = {from}, .to = {to}}}"),
                ForecastStep::Run(foreseen) => tables.step(foreseen)?,
            });
        }
        Ok(format!(
            "{}{}\nstatic const struct step steps[] = {};\n",
            tables.modules,
            tables.data(),
            rows(steps)
        ))
    }

    fn add_module(&mut self, name: &str, words: &[u32]) -> anyhow::Result<()> {
        let hexadecimal =
            |words: &[u32]| words.iter().map(|word| format!("{word:#x}, ")).collect::<String>();
        let lines = text::listing(words)?;
        let starts = lines.iter().map(|line| line.word_offset as usize).chain([words.len()]);
        let starts: Vec<_> = starts.collect();
        self.modules += &format!(
            "static const uint32_t {name}[] = {{\n    {}\n",
            hexadecimal(&words[..starts[0]]).trim_end()
        );
        for (line, span) in lines.iter().zip(starts.windows(2)) {
            let words = hexadecimal(&words[span[0]..span[1]]);
            self.modules += &format!("    /* {:64} */ {}\n", comment(&line.text), words.trim_end());
        }
        self.modules += "};\n\n";
        Ok(())
    }

    fn data(&self) -> String {
        let mut text = String::new();
        let mut entries = Vec::new();
        for (index, &(name, element, bytes)) in self.buffers.iter().enumerate() {
            let size =
                if bytes.len().is_multiple_of(element.bytes()) { element.bytes() } else { 1 };
            let ty = ScalarType::unsigned(size as u32 * 8);
            let spell = |offset| {
                format!(
                    "{:#0width$x}",
                    bits_at(bytes, offset, ty).unwrap_or(0),
                    width = 2 + 2 * size
                )
            };
            let values: Vec<_> = (0..bytes.len().max(1)).step_by(size).map(spell).collect();
            let lines = values.chunks((32 / size).min(16)).map(|line| line.join(", "));
            text += &format!("static uint{}_t buffer_{index}[] = {};\n", ty.bits(), rows(lines));
            entries.push(format!(
                "{{{}, buffer_{index}, {}}}",
                string(&super::plain(name)),
                bytes.len()
            ));
        }
        if entries.is_empty() {
            entries.push("{\"nothing\", \"\", 0}".into());
        }
        text + &format!("static const struct buffer buffers[] = {};\n", rows(entries))
    }

    fn step(&mut self, foreseen: &'a RunForecast) -> anyhow::Result<String> {
        let module = format!("module_{}", foreseen.run.stage().module);
        let variants = foreseen.variants.iter().map(|variant| results(self.forecast.case, variant));
        let dispatch = match self.forecast.is_opengl {
            true => self.launch(foreseen)?,
            false => self.dispatch(foreseen, &module, foreseen.run)?,
        };
        let mut members = vec![
            format!(".dispatch = {dispatch}"),
            format!(".result_count = {}", list("struct results", variants)),
        ];
        members.extend(foreseen.refuted.iter().map(|cells| {
            format!(".refuted = &(const struct results){{0, NULL, {}}}", rules(cells))
        }));
        let mut record =
            foreseen.run.lane_record.map(|record| (record.buffer, record.offset, record.length));
        if let Some(probe) = &foreseen.probe {
            let (buffer, mut run) = (self.buffers.len(), probe.run.clone());
            run.buffers_mut().for_each(|bound| *bound = buffer);
            self.buffers.push(("lanes", ScalarType::U32, &probe.resources.buffers[0]));
            self.add_module("lane_probe", &probe.module.words)?;
            members.push(format!(".probe = {}", self.dispatch(foreseen, "lane_probe", &run)?));
            record = Some((buffer, 0, probe.resources.buffers[0].len()));
        }
        members.extend(record.map(|(buffer, offset, length)| {
            format!(
                ".lane_buffer = {buffer}, .lane_offset = {offset}, .lane_count = {}",
                length / LANE_BYTES
            )
        }));
        Ok(rows(members))
    }

    fn dispatch(&self, foreseen: &RunForecast, module: &str, run: &Run) -> anyhow::Result<String> {
        let triple = |[x, y, z]: [u32; 3]| format!("{{{x}, {y}, {z}}}");
        let mut members = vec![
            format!("{module}, sizeof {module}, {}", string(&run.stage().entry)),
            format!(
                ".groups = {}, .local = {}, .workgroup_bytes = {}",
                triple(run.groups()),
                triple(foreseen.local),
                foreseen.plan().workgroup_bytes
            ),
        ];
        let is_probe = foreseen.probe.as_ref().filter(|_| module == "lane_probe");
        let kept = is_probe.and_then(|probe| assay_ir::read(&probe.module.words).ok());
        let is_linked = !run.stage().libraries.is_empty();
        let kept = kept.as_ref().or(is_linked.then(|| &self.forecast.modules[run.stage().module]));
        let constants = kept.map_or_else(
            || foreseen.plan().constants.clone(),
            |module| admit::constants(module, run.stage()),
        );
        members.push(constant_members(&constants));
        members.extend(run.draw().map(|draw| draws::members(foreseen, draw)));
        match self.forecast.case.environment {
            Environment::Vulkan => members.extend(self.vulkan_members(run)),
            Environment::OpenCl => {
                let arguments = run.bindings.arguments.iter().map(|argument| match argument {
                    Argument::Buffer(buffer) => Ok(format!("{{BUFFER, {buffer}}}")),
                    Argument::Value(buffer) => Ok(format!("{{VALUE, {buffer}}}")),
                    Argument::Local(bytes) => Ok(format!("{{LOCAL, {bytes}}}")),
                    other => anyhow::bail!("it has the argument {other:?}"),
                });
                let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                members.push(format!(".argument_count = {}", list("struct argument", arguments)));
                members.extend(is_linked.then(|| kernels::libraries(self.forecast, run.stage())));
                members.extend(
                    foreseen.plan().subgroup_size.map(|size| format!(".subgroup_size = {size}")),
                );
            }
        }
        Ok(format!("&(const struct dispatch){}", rows(members)))
    }

    fn vulkan_members(&self, run: &Run) -> Vec<String> {
        let descriptors = run.bindings.descriptor_arrays().into_values().flatten().map(|each| {
            let kind = if each.kind == DescriptorKind::Storage { "STORAGE" } else { "UNIFORM" };
            let row = format!(
                "{{.set = {}, .binding = {}, .element = {}, VK_DESCRIPTOR_TYPE_{kind}_BUFFER{}, \
                 .buffer = {}, .offset = {}, .range = {}{}}}",
                each.set,
                each.binding,
                each.element,
                each.dynamic_offset.map_or("", |_| "_DYNAMIC"),
                each.buffer,
                each.offset,
                admit::range(each, self.buffers[each.buffer].2.len()).unwrap_or(0),
                each.dynamic_offset
                    .map_or(String::new(), |offset| format!(", .dynamic_offset = {offset}")),
            );
            ((each.set, each.binding, each.element), row)
        });
        let needed = images::Needed::of(self.forecast);
        let images = run.bindings.images.iter();
        let images =
            images.map(|it| ((it.set, it.binding, it.element), images::descriptor(it, &needed)));
        let descriptors =
            std::collections::BTreeMap::from_iter(descriptors.chain(images)).into_values();
        let mut members =
            vec![format!(".descriptor_count = {}", list("struct descriptor", descriptors))];
        if !run.bindings.addresses.is_empty() {
            let addresses = (run.bindings.addresses.iter())
                .map(|it| format!("{{{}, {}, {}, {}}}", it.holder, it.at, it.buffer, it.offset));
            members.push(format!(".address_count = {}", list("struct address", addresses)));
        }
        members.extend(
            run.bindings.push_constants.map(|buffer| format!(".pushed = &buffers[{buffer}]")),
        );
        members.extend(run.stage().subgroups.size.map(|size| match size {
            SubgroupSize::Exactly(size) => format!(".subgroup_size = {size}"),
            SubgroupSize::Smallest => ".subgroup_size = SMALLEST".into(),
            SubgroupSize::Largest => ".subgroup_size = LARGEST".into(),
        }));
        let flags = [
            (run.stage().subgroups.full, "REQUIRE_FULL_SUBGROUPS"),
            (run.stage().subgroups.varying, "ALLOW_VARYING_SUBGROUP_SIZE"),
        ];
        let flags: Vec<_> = (flags.iter().filter(|(is_set, _)| *is_set))
            .map(|(_, name)| format!("VK_PIPELINE_SHADER_STAGE_CREATE_{name}_BIT"))
            .collect();
        members.extend((!flags.is_empty()).then(|| format!(".flags = {}", flags.join(" | "))));
        members
    }
}

const LANE_BYTES: usize = 12;

fn constant_members(constants: &[admit::Constant]) -> String {
    let constants = constants.iter().map(|admit::Constant { id, bytes }| {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        format!("{{{id}, {}, {bits:#x}}}", bytes.len())
    });
    format!(".constant_count = {}", list("struct constant", constants))
}

fn results(case: &Case, variant: &Variant) -> String {
    let mappings = variant
        .mappings
        .iter()
        .map(|each| format!("{{{}, {:?}}}", each.size, each.filling).to_uppercase());
    let locations = atomics::locations(case, &variant.locations);
    let members = [list("struct mapping", mappings), rules(&variant.cells), locations];
    rows(members.into_iter().chain(variant.printout.as_ref().map(kernels::text)))
}

fn rules(cells: &[Cell]) -> String {
    let continues = |a: &Cell, b: &Cell| {
        (a.buffer, a.offset + a.ty.bytes(), a.ty.bytes(), &a.fields)
            == (b.buffer, b.offset, b.ty.bytes(), &b.fields)
    };
    let mut rules = Vec::new();
    for alike in cells.chunk_by(continues) {
        let Cell { buffer, offset, ty, fields } = &alike[0];
        let place = format!("{buffer}, {offset}, {}, {}", alike.len(), ty.bytes());
        if fields.is_empty() {
            rules.push(format!("{{{place}, 0, 64, 0, UINT64_MAX}}"));
        }
        for field in fields {
            rules.extend(field.ranges.iter().map(|range| {
                format!(
                    "{{{place}, {}, {}, {:#x}, {:#x}}}",
                    field.offset,
                    field.width,
                    range.start(),
                    range.end()
                )
            }));
        }
    }
    list("struct rule", rules)
}
