//! The environment variables that steer a driver.

use super::is_driver_setting;
use crate::{api::Api, secrets};
use std::{collections::BTreeMap, path::Path};

pub(super) type Variables = BTreeMap<String, String>;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// A disk cache would skip the compiler under test, and there is already one worker to a core.
const MESA: [(&str, &str); 2] = [("MESA_SHADER_CACHE_DISABLE", "true"), ("LP_NUM_THREADS", "0")];
const VULKAN: [(&str, &str); 2] = [("NODEVICE_SELECT", "1"), ("__GL_SHADER_DISK_CACHE", "0")];
const OPENGL: [(&str, &str); 1] = [("__GL_SHADER_DISK_CACHE", "0")];
const OPENCL: [(&str, &str); 5] = [
    // Clover shows llvmpipe only when asked.
    ("LP_CL", "1"),
    ("NEO_CACHE_PERSISTENT", "0"),
    ("POCL_KERNEL_CACHE", "0"),
    ("POCL_CPU_MAX_CU_COUNT", "1"),
    ("CL_CONFIG_CPU_TBB_NUM_WORKERS", "1"),
];

/// How the names start of the inherited variables that a run mentions. Of those that are not listed
/// settings, it records the name alone.
const STEERING: &str = "VK_ OCL_ OPENCL_ CL_ MESA_ LP_ LVP_ GALLIUM_ GALLIVM_ NIR_ RADV_ ACO_ AMD_ \
    ANV_ INTEL_ IGC_ NVK_ NAK_ NEO_ TU_ IR3_ PAN_ __GL_ POCL_ CLOVER_ RUSTICL_ NODEVICE_SELECT \
    EGL_ __EGL_ LIBGL_ ST_DEBUG LD_LIBRARY_PATH LD_PRELOAD";

/// Our defaults, then what the user's environment says, then the config, then the manifest.
pub(super) fn for_driver(api: Api, manifest: Option<&Path>, configured: Variables) -> Variables {
    let (defaults, loader_variables): (&[_], &[_]) = match api {
        Api::Vulkan => (&VULKAN, &["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]),
        Api::OpenCl => (&OPENCL, &["OCL_ICD_VENDORS"]),
        Api::Opengl => (&OPENGL, &["__EGL_VENDOR_LIBRARY_FILENAMES"]),
    };
    let defaults = MESA.iter().chain(defaults).map(|&(name, value)| (name.into(), value.into()));
    let is_steering = |name: &str| STEERING.split(' ').any(|start| name.starts_with(start));
    let inherited: Variables = secrets::variables()
        .filter(|(name, _)| is_steering(name) || is_driver_setting(name) && name != "PATH")
        .collect();
    for (name, value) in &inherited {
        if !is_driver_setting(name) && secrets::may_be_secret(name, value) {
            secrets::withhold(name, value);
        }
    }
    let selection = manifest.into_iter().flat_map(|manifest| {
        loader_variables.iter().map(|&name| (name.into(), manifest.display().to_string()))
    });
    let mut all: Variables = defaults.chain(inherited).chain(configured).chain(selection).collect();
    if let Some(folder) = manifest.filter(|_| api == Api::Opengl).and_then(folder_of_vendor) {
        let later = all.remove(LIBRARY_PATH).unwrap_or_default();
        let later = later.split(':').filter(|&it| !it.is_empty() && it != folder);
        all.insert(
            LIBRARY_PATH.into(),
            Vec::from_iter([&*folder].into_iter().chain(later)).join(":"),
        );
    }
    all
}

/// A vendor file of EGL names its library with no path, so the loader would take the system's. The
/// one that is meant lies beside the file in a build tree, and else under the file's own prefix.
fn folder_of_vendor(manifest: &Path) -> Option<String> {
    let vendor: serde_json::Value = serde_json::from_slice(&std::fs::read(manifest).ok()?).ok()?;
    let library = vendor["ICD"]["library_path"].as_str().filter(|it| !it.contains('/'))?;
    // As in PREFIX/share/glvnd/egl_vendor.d/50_mesa.json.
    let prefix = manifest.ancestors().nth(4).filter(|&it| it != Path::new("/usr"));
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let installed =
        prefix.into_iter().flat_map(|it| ["lib", "lib64", &multiarch].map(|lib| it.join(lib)));
    let mut folders = manifest.parent().map(Path::to_owned).into_iter().chain(installed);
    Some(folders.find(|folder| folder.join(library).is_file())?.display().to_string())
}

/// Whether a driver gets this value when nobody says otherwise.
pub(crate) fn is_default_setting(name: &str, value: &str) -> bool {
    MESA.iter().chain(&VULKAN).chain(&OPENCL).any(|&default| default == (name, value))
}
