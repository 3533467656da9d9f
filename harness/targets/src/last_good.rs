//! Pairs each target with the last good build that it is held against.

use crate::{
    Options, TargetFactory,
    config::{NamedTargets, TargetConfig},
    is_driver_setting,
    resolve::{open, or_default, resolve},
    selector::{Written, kind_of, program_words},
};
use anyhow::{Context, bail, ensure};

/// Like [`resolve`], but each target has the last good build that `against` or else the config gives it.
pub fn resolve_against(
    selectors: &[String],
    against: &[String],
    config: &NamedTargets,
    options: &Options,
) -> anyhow::Result<Vec<TargetFactory>> {
    let selectors = under_test(selectors, against, config);
    let partners = partners(&selectors, against, config)?;
    let targets = resolve(&selectors, config, options)?;
    let pair = |((target, selector), partner): ((TargetFactory, &String), Option<_>)| {
        let Some((partner, written)) = partner else { return Ok(target) };
        let label = format!("{}-last-good", target.info().label);
        let opened = match config.by_label.get(partner) {
            Some(named) => open(label, named, Written::In(config), options),
            None => {
                let target = like(config.by_label.get(selector), partner);
                match written {
                    Written::In(_) => open(label, &target, written, options),
                    Written::OnTheCommandLine => spelled_out(target, config)
                        .and_then(|target| open(label, &target, written, options)),
                }
            }
        };
        let last_good = opened.with_context(|| format!("the last good build `{partner}`"))?;
        ensure!(
            target.compile_only() || !last_good.compile_only(),
            "the last good build `{partner}` only compiles, and so can vouch for no result"
        );
        Ok(target.against(last_good))
    };
    targets.into_iter().zip(&selectors).zip(partners).map(pair).collect()
}

/// A target of the config that serves as another's last good build is tested only if it is asked for.
fn under_test(selectors: &[String], against: &[String], config: &NamedTargets) -> Vec<String> {
    let serves = |label: &String| {
        let others = config.by_label.iter().filter(|&(other, _)| other != label);
        let mut named = others.flat_map(|(_, other)| &other.against).chain(&config.against);
        against.contains(label) || named.any(|partner| partner == label)
    };
    let all = or_default(selectors, config);
    let rest: Vec<_> = all.iter().filter(|&label| !serves(label)).cloned().collect();
    if selectors.is_empty() && !config.is_empty() && !rest.is_empty() { rest } else { all }
}

fn partners<'a>(
    selectors: &[String],
    against: &'a [String],
    config: &'a NamedTargets,
) -> anyhow::Result<Vec<Option<(&'a str, Written<'a>)>>> {
    let own = |selector: &String| config.by_label.get(selector)?.against.as_deref();
    let kind = |selector: &String| {
        kind_of(config.by_label.get(selector).map_or(selector, |named| &named.target)).to_owned()
    };
    let sharing: Vec<_> = match against {
        [] if config.against.is_none() => Vec::new(),
        [] => selectors.iter().filter(|&selector| own(selector).is_none()).map(kind).collect(),
        [_] => selectors.iter().map(kind).collect(),
        _ if against.len() == selectors.len() => Vec::new(),
        _ => bail!("give --against once, or once for each of the {} targets", selectors.len()),
    };
    if let Some(other) = sharing.iter().find(|&kind| *kind != sharing[0]) {
        bail!(
            "{} and {other} cannot have one last good build: choose a --target, or give each its own `against`",
            sharing[0]
        );
    }
    let partner = |(place, selector)| match against.get(place).or(against.first()) {
        Some(flag) => Some((flag.as_str(), Written::OnTheCommandLine)),
        None => Some((own(selector).or(config.against.as_deref())?, Written::In(config))),
    };
    Ok(selectors.iter().enumerate().map(partner).collect())
}

/// A bare selector is set up as its target is, but for any variable that could lead to the target's own build.
fn like(target: Option<&TargetConfig>, selector: &str) -> TargetConfig {
    let mut config = target.cloned().unwrap_or_default();
    config.target = selector.to_owned();
    config.chain = None;
    // A shim stands for the hardware, and is no part of either build.
    let is_shim = |name: &str, value: &str| {
        name == "LD_PRELOAD" && value.split(':').all(|file| file.ends_with("_drm_shim.so"))
    };
    config.env.retain(|name, value| {
        is_driver_setting(name) && !value.contains(['/', '$']) || is_shim(name, value)
    });
    config
}

/// With the config's variables and paths resolved, since nothing on the command line has them.
fn spelled_out(mut target: TargetConfig, config: &NamedTargets) -> anyhow::Result<TargetConfig> {
    for value in target.env.values_mut() {
        *value = config.expand(value)?;
    }
    if let Some(launcher) = &mut target.launcher {
        let words = program_words(launcher, Written::In(config), None)?;
        *launcher = shlex::try_join(words.iter().map(String::as_str))?;
    }
    Ok(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each as `LABEL: SELECTOR OF ITS LAST GOOD BUILD`.
    fn pairs(selectors: &[&str], against: &[&str], config: &str) -> anyhow::Result<Vec<String>> {
        let owned = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
        let (config, options) = (toml::from_str(config)?, Options::default());
        let all = resolve_against(&owned(selectors), &owned(against), &config, &options)?;
        let show = |target: &TargetFactory| {
            let old = target.last_good().map_or("none", |old| &old.info().selector);
            format!("{}: {old}", target.info().label)
        };
        Ok(all.iter().map(show).collect())
    }

    #[test]
    fn a_flag_wins_and_a_last_good_build_is_not_itself_tested() {
        let config = "a = { target = 'builtin', against = 'old' }\nb.target = 'builtin'\nold.target = 'reference'";
        assert_eq!(pairs(&[], &[], config).unwrap(), ["a: reference", "b: none"]);
        assert_eq!(pairs(&[], &["builtin"], config).unwrap(), ["a: builtin", "b: builtin"]);
        assert_eq!(
            pairs(&["b", "old"], &["old", "builtin"], config).unwrap(),
            ["b: reference", "old: builtin"]
        );
    }

    #[test]
    fn a_pairing_that_is_unclear_is_refused() {
        assert!(pairs(&["builtin", "reference"], &["builtin"], "").is_err());
        assert!(pairs(&["builtin"], &["builtin", "builtin"], "").is_err());
        let config = "old = { target = 'builtin', compile-only = true }";
        assert!(pairs(&["builtin"], &["old"], config).is_err());
    }

    #[test]
    fn a_last_good_build_inherits_no_way_to_the_new_one() {
        let text =
            "target = 'vulkan'\nenv = { RADV_FORCE_FAMILY = 'navi21', LD_LIBRARY_PATH = '/new' }";
        let old = like(Some(&toml::from_str(text).unwrap()), "vulkan:old.json");
        assert!(old.env.keys().eq(["RADV_FORCE_FAMILY"]));
        for (preloaded, is_kept) in [("/a/libx_noop_drm_shim.so", true), ("/new/libnir.so", false)]
        {
            let text = format!("target = 'vulkan'\nenv.LD_PRELOAD = '{preloaded}'");
            let old = like(Some(&toml::from_str(&text).unwrap()), "vulkan:old.json");
            assert_eq!(old.env.len(), usize::from(is_kept));
        }
    }
}
