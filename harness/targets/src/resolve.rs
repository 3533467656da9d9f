//! From what the user typed to targets that are known to work.

use super::{
    TargetFactory,
    api::Api,
    builtin,
    chain::{self, Chain},
    digest,
    environment::{self, Variables},
    factory::Settings,
    health,
    kind::KnownKind,
    naga, nir, overrides, probe,
    recorded::Spelling,
    remote::Remote,
    selector::{DeviceChoice, Selector, Written, kind_of, program_words},
    spirv_opt,
    worker::{self, Backend, Description, DriverOptions, Pool, Recipe, Worker},
};
use crate::config::{Execute, NamedTargets, TargetConfig};
use anyhow::{Context, anyhow, ensure};
use assay_ir::{Environment, Features};
use assay_oracle::{
    interruption::Interrupted,
    target::{Job, Reply, Target, TargetInfo},
};
use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

const DEFAULT_TARGETS: [KnownKind; 2] = [KnownKind::Builtin, KnownKind::Naga];
const ENVIRONMENTS: [Environment; 2] = [Environment::Vulkan, Environment::OpenCl];

/// What the command line says of every target. It wins over the config.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub timeout: Option<Duration>,
    pub compile_only: bool,
}

/// Opens each target, or with no selectors those of the config, or else the default ones.
pub fn resolve(
    selectors: &[String],
    config: &NamedTargets,
    options: &Options,
) -> anyhow::Result<Vec<TargetFactory>> {
    resolve_each(selectors, config, options).collect()
}

/// Like [`resolve`], but one target's failure does not hide the others.
pub fn resolve_each(
    selectors: &[String],
    config: &NamedTargets,
    options: &Options,
) -> impl Iterator<Item = anyhow::Result<TargetFactory>> {
    let selectors = or_default(selectors, config);
    labels(&selectors, config).into_iter().zip(selectors).map(move |(label, selector)| {
        let opened = match config.by_label.get(&selector) {
            Some(named) => open(label, named, Written::In(config), options),
            None => {
                let plain = TargetConfig { target: selector.clone(), ..TargetConfig::default() };
                open(label, &plain, Written::OnTheCommandLine, options)
            }
        };
        opened.with_context(|| format!("target `{selector}`"))
    })
}

pub(super) fn or_default(selectors: &[String], config: &NamedTargets) -> Vec<String> {
    match selectors {
        [] if config.by_label.is_empty() => DEFAULT_TARGETS
            .iter()
            .filter(|kind| kind.is_built())
            .map(KnownKind::to_string)
            .collect(),
        [] => config.by_label.keys().cloned().collect(),
        given => given.to_vec(),
    }
}

/// The name in the config, or else the kind. Repeats are numbered from 2, so that adding a target
/// renames no row of a baseline.
fn labels(selectors: &[String], config: &NamedTargets) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let label = |selector: &String| {
        let (stem, is_named) = (kind_of(selector), config.by_label.contains_key(selector));
        let mut label = stem.to_owned();
        for number in 2.. {
            let is_anothers = selectors.contains(&label) && config.by_label.contains_key(&label);
            if (!is_anothers || is_named && label == stem) && taken.insert(label.clone()) {
                break;
            }
            label = format!("{stem}-{number}");
        }
        label
    };
    selectors.iter().map(label).collect()
}

/// A selector for each compiler that needs no path, and why the loaders showed nothing.
pub fn installed() -> (Vec<String>, Vec<anyhow::Error>) {
    let mut selectors =
        ["builtin", "naga", "reference", "spirv-opt", "spirv-link"].map(String::from).to_vec();
    let mut missing = Vec::new();
    for api in Api::ALL {
        match device_selectors(api) {
            Ok(devices) => selectors.extend(devices),
            Err(error) => missing.push(error.context(api)),
        }
    }
    (selectors, missing)
}

/// A selector for each device that the system's loader shows.
fn device_selectors(api: Api) -> anyhow::Result<Vec<String>> {
    api.kind().ensure_built()?;
    let variables = environment::for_driver(api, None, Variables::new());
    let devices = worker::list_devices(api, variables)?;
    let selector = |index: usize| {
        let word = devices[index].split([' ', ',', ':', '(']).next().unwrap_or_default();
        match DeviceChoice::Named(word.into()).pick(api, &devices) {
            Ok(_) if !word.is_empty() => format!("{api}:{}", word.to_lowercase()),
            _ => format!("{api}:#{index}"),
        }
    };
    Ok((0..devices.len()).map(selector).collect())
}

pub(super) fn open(
    label: String,
    target: &TargetConfig,
    written: Written,
    options: &Options,
) -> anyhow::Result<TargetFactory> {
    let spelling = Spelling::of(target, written)?;
    let mut variables = target.env.clone();
    let mut folder = None;
    if let Written::In(config) = written {
        for value in variables.values_mut() {
            *value = config.expand(value)?;
        }
        folder = Some(config.folder.clone());
    }
    let search_path = variables.get("PATH").map(String::as_str);
    let selector = Selector::parse(&target.target, written, search_path)?;
    let launcher = program_words(target.launcher.as_deref().unwrap_or(""), written, search_path)
        .context("its launcher")?;
    ensure!(
        launcher.is_empty() || !matches!(selector, Selector::Builtin { .. } | Selector::Reference),
        "it runs in this process, so it takes no `launcher`"
    );
    ensure!(
        target.execute == Execute::Device
            || matches!(selector, Selector::Driver { api: Api::Vulkan, .. }),
        "only a Vulkan driver shows its NIR: leave out `execute`"
    );
    ensure!(
        target.chain.is_none() || kind_of(&target.target) == KnownKind::Chain.to_string(),
        "it lists the steps of a chain, so its `target` must be \"chain\""
    );
    let chain = match &selector {
        Selector::Chain { name, folder } => {
            let which = (name.as_str(), folder.as_deref());
            Some(chain::resolve(which, target.chain.as_ref(), written, search_path)?)
        }
        _ => None,
    };
    let settings = Settings {
        chain: chain.as_ref().map(|chain| chain.respelled(|word| spelling.word(word))),
        timeout: options.timeout.or(target.timeout),
        jobs: target.jobs,
        baseline: target.baseline.clone(),
        compile_only: options.compile_only || target.compile_only,
        enabled: target.enable.clone(),
        folder: std::env::current_dir()?
            .join(folder.clone().unwrap_or_default())
            .components()
            .collect(),
        launcher: launcher.iter().map(|word| spelling.word(word)).collect(),
    };
    let opening = Opening {
        label,
        selector: selector.spell(|word| spelling.word(word))?,
        spelling,
        configured: &variables,
        settings: &settings,
    };
    let recipe = |backend| Recipe {
        backend,
        variables: variables.clone(),
        folder: folder.clone(),
        launcher: launcher.clone(),
    };
    let mut factory = match selector {
        Selector::Builtin { faults } => builtin::factory(&opening.label, &faults)?,
        Selector::Reference => opening.reference(),
        Selector::Naga => opening.naga(recipe(Backend::Naga))?,
        Selector::SpirvTool { kind, program } => {
            let recipe = recipe(Backend::Command(spirv_opt::command(&program)));
            opening.tool(kind, &program, recipe)?
        }
        Selector::Command { words } => {
            let program = words[0].clone();
            opening.tool(KnownKind::Cmd, Path::new(&program), recipe(Backend::Command(words)))?
        }
        Selector::Chain { .. } => {
            let chain = chain.context("the chain has no steps")?;
            opening.chain(&chain, recipe(Backend::Chain(chain.clone())))?
        }
        Selector::Driver { api, manifest, device } => {
            let compile_only = settings.compile_only;
            let mut variables =
                environment::for_driver(api, manifest.as_deref(), variables.clone());
            // The worker never sees it, so a report must not repeat it.
            variables.retain(|name, _| manifest.is_none() || name != "OCL_ICD_FILENAMES");
            let captures = target.execute == Execute::Nir && !compile_only;
            let options =
                DriverOptions { api, manifest, device, optimise: true, compile_only, captures };
            let recipe = Recipe { variables, ..recipe(Backend::Driver(options)) };
            opening.driver(api, recipe, captures)?
        }
    };
    overrides::apply(&mut Arc::make_mut(&mut factory.info).features, target)?;
    factory.settings = settings;
    Ok(factory)
}

struct Opening<'a> {
    label: String,
    selector: String,
    spelling: Spelling,
    configured: &'a Variables,
    settings: &'a Settings,
}

impl Opening<'_> {
    fn info(&self, kind: KnownKind, found: Description, environment: Variables) -> TargetInfo {
        let mut info = kind.info();
        (info.label, info.selector) = (self.label.clone(), self.selector.clone());
        (info.name, info.version, info.features) = (found.name, found.version, found.features);
        info.library = found.library.map(|library| self.spelling.word(&library));
        info.environment = self.spelling.variables(&environment, self.configured);
        info
    }

    fn reference(&self) -> TargetFactory {
        let description = Description {
            name: "reference interpreter".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            features: ENVIRONMENTS.map(|it| Features::everything(it).with_linker()).into(),
            ..Description::default()
        };
        let info = self.info(KnownKind::Reference, description, Variables::new());
        TargetFactory::new(info.clone(), move || Ok(Box::new(Reference(info.clone()))))
    }

    fn naga(&self, recipe: Recipe) -> anyhow::Result<TargetFactory> {
        let info = self.info(KnownKind::Naga, naga::describe(), recipe.variables.clone());
        self.probed(info, recipe, |remote| naga::features(&mut |words| remote.probe(words)))
    }

    fn probed(
        &self,
        mut info: TargetInfo,
        recipe: Recipe,
        find: impl FnOnce(&mut Remote) -> anyhow::Result<Vec<Features>>,
    ) -> anyhow::Result<TargetFactory> {
        // Should a probe meet a shortage, the known-good shader tells whose it is.
        info.features = ENVIRONMENTS.map(Features::everything).into();
        let (pool, limit) = (Arc::default(), self.settings.timeout);
        let mut remote = Remote::new(Arc::new(info.clone()), recipe.clone(), pool, limit);
        info.features = find(&mut remote)?;
        Ok(TargetFactory::remote(info, recipe, remote.into_pool()))
    }

    fn driver(
        &self,
        api: Api,
        recipe: Recipe,
        is_interpreted: bool,
    ) -> anyhow::Result<TargetFactory> {
        let (worker, description) = start_driver(api, &recipe)?;
        let (is_cpu, can_capture) = (description.is_cpu, description.capturing_driver.is_some());
        let nir = is_interpreted.then(|| nir::driver_of(&description)).transpose()?;
        let mut info = self.info(api.kind(), description, recipe.variables.clone());
        info.behaviour.is_interpreted = is_interpreted;
        info.features.iter_mut().filter(|_| is_interpreted).for_each(nir::confine);
        let pool = Arc::new(Pool::default());
        pool.adopt(worker, &recipe);
        // The first program of a process is slow, so a short `--timeout` does not apply to it.
        let mut remote =
            Remote::new(Arc::new(info.clone()), recipe.clone(), pool, None).interpreting(nir);
        health::check(&mut remote)?;
        let pool = remote.into_pool();
        let unoptimised = without_optimiser(&info, &recipe).map(|(recipe, switch)| {
            (TargetFactory::remote(info.clone(), recipe, pool.clone()), switch)
        });
        let capturer = can_capture.then(|| (capturing(&recipe), pool.clone()));
        // On a GPU, a shader that has missed a pass may hang the device.
        let may_skip = (is_cpu || is_interpreted)
            && ["Mesa", "rusticl"].iter().any(|it| info.version.contains(it));
        let passes = may_skip.then(|| Arc::new(nir::Passes::new(recipe.clone())));
        let mut factory = TargetFactory::remote(info, recipe, pool);
        factory.passes = passes;
        (factory.is_cpu, factory.capturer, factory.nir) = (is_cpu, capturer, nir);
        Ok(unoptimised.into_iter().fold(factory, TargetFactory::or_unoptimised))
    }

    fn chain(&self, chain: &Chain, recipe: Recipe) -> anyhow::Result<TargetFactory> {
        let (description, digest) = chain::describe(chain, &recipe.variables);
        let info = self.info(KnownKind::Chain, description, recipe.variables.clone());
        let (mut left_out, pool) = (probe::LeftOut::new(), Arc::<Pool>::default());
        let mut factory = self.probed(info, recipe.clone(), |remote| {
            let features;
            (features, left_out) = chain::survey(chain, &recipe, remote)?;
            Ok(features)
        })?;
        (factory.digest, factory.left_out) = (Some(digest), left_out);
        factory.tracer = Some((recipe.clone(), pool.clone()));
        let Some(plain) = chain.without_optimiser() else { return Ok(factory) };
        let recipe = Recipe { backend: Backend::Chain(plain), ..recipe };
        let plain = TargetFactory::remote(factory.info().clone(), recipe, pool);
        Ok(factory.or_unoptimised((plain, "leaving out the chain's `optimiser` steps")))
    }

    fn tool(&self, kind: KnownKind, path: &Path, recipe: Recipe) -> anyhow::Result<TargetFactory> {
        let description = Description {
            name: path.file_name().unwrap_or_default().display().to_string(),
            version: match kind {
                KnownKind::SpirvOpt | KnownKind::SpirvLink => {
                    spirv_opt::version(kind, path, &recipe.variables)?
                }
                _ => "version unknown".into(),
            },
            library: Some(path.display().to_string()),
            ..Description::default()
        };
        let info = self.info(kind, description, recipe.variables.clone());
        let folder = recipe.folder.clone().unwrap_or_default();
        let digest = match &recipe.backend {
            Backend::Command(words) => Some(digest::of_command(words, &folder)),
            _ => None,
        };
        let find = |remote: &mut Remote| {
            let send: probe::Send = &mut |words| remote.probe(words);
            let found = probe::tool(kind.behaviour().probed, probe::Manner::Together, send)?;
            let links =
                |it: Features| if kind == KnownKind::SpirvLink { it.with_linker() } else { it };
            Ok(found.into_iter().map(links).collect())
        };
        let mut factory = self.probed(info, recipe, find)?;
        factory.digest = digest;
        Ok(factory)
    }
}

/// Vulkan's loader says why it passed over a driver only when asked to, so a failure is repeated aloud.
fn start_driver(api: Api, recipe: &Recipe) -> anyhow::Result<(Worker, Description)> {
    Worker::start(recipe).map_err(|quiet| {
        if api != Api::Vulkan || quiet.is::<Interrupted>() {
            return quiet;
        }
        let mut aloud = recipe.clone();
        aloud.variables.entry("VK_LOADER_DEBUG".into()).or_insert("error".into());
        Worker::start(&aloud).err().unwrap_or(quiet)
    })
}

fn capturing(recipe: &Recipe) -> Recipe {
    let mut recipe = recipe.clone();
    if let Backend::Driver(options) = &mut recipe.backend {
        options.captures = true;
    }
    recipe
}

/// With what is switched off, in words. `None` where nothing would be.
fn without_optimiser(info: &TargetInfo, recipe: &Recipe) -> Option<(Recipe, &'static str)> {
    /// SwiftShader has no switch, and these drivers of Mesa never read Vulkan's.
    const DEAF: [&str; 4] = ["SwiftShader", "Intel open-source Mesa", "NVK", "Turnip"];
    let mut recipe = recipe.clone();
    let Backend::Driver(options) = &mut recipe.backend else { return None };
    options.optimise = false;
    let switch = match options.api {
        Api::Opengl if info.version.contains("Mesa") => {
            recipe.variables.insert("MESA_GLSL_DISABLE_IO_OPT".into(), "1".into());
            "`MESA_GLSL_DISABLE_IO_OPT=1`, which stops `nir_opt_varyings` and no other pass"
        }
        Api::Opengl => return None,
        _ if DEAF.iter().any(|it| info.name.contains(it) || info.version.contains(it)) => {
            return None;
        }
        // llvmpipe ignores what the API says of optimisation.
        _ if info.name.contains("llvmpipe") => {
            recipe.variables.insert("GALLIVM_PERF".into(), "nopt".into());
            "`GALLIVM_PERF=nopt`, which stops LLVM's passes and none of NIR's"
        }
        Api::Vulkan => "`VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT`",
        Api::OpenCl => "`-cl-opt-disable`",
    };
    Some((recipe, switch))
}

/// The judge runs the interpreter itself, and needs only the features.
struct Reference(TargetInfo);

impl Target for Reference {
    fn info(&self) -> &TargetInfo {
        &self.0
    }

    fn submit(&mut self, _: &Job) -> anyhow::Result<Reply> {
        Err(anyhow!("`reference` is no compiler: use it with `run`, or choose another --target"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_kinds_or_names_and_never_repeat() {
        let mut config = NamedTargets::default();
        config.by_label.insert("gpu".into(), TargetConfig::default());
        config.by_label.insert("cmd-2".into(), TargetConfig::default());
        let selectors = ["vulkan:a.json", "gpu", "vulkan", "cmd:a", "cmd:b", "cmd-2", "gpu"];
        assert_eq!(
            labels(&selectors.map(String::from), &config),
            ["vulkan", "gpu", "vulkan-2", "cmd", "cmd-3", "cmd-2", "gpu-2"]
        );
    }
}
