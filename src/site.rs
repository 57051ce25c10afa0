//! Site-wide defaults: Hive's `hive-site.xml` and `.hiverc`.

use std::path::PathBuf;

use sxd_document::dom::Element;

/// A setting whose name holds one of these is left out, since settings reach `SET` and manifests.
const SECRET_WORDS: [&str; 6] = ["password", "secret", "credential", "token", ".key", "javax.jdo"];

fn configuration_folder() -> Option<PathBuf> {
    let named = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    named("HIVE_CONF_DIR").or_else(|| Some(named("HIVE_HOME")?.join("conf")))
}

/// The scripts that run first unless `-i` names others.
pub fn rc_files() -> Vec<String> {
    let folders = configuration_folder().into_iter().chain(std::env::home_dir());
    let files = folders.map(|folder| folder.join(".hiverc")).filter(|file| file.is_file());
    let mut files: Vec<_> = files.map(|file| file.to_string_lossy().into_owned()).collect();
    files.dedup();
    files
}

/// The properties of `hive-site.xml`, if there is one.
pub fn settings() -> Result<Vec<(String, String)>, String> {
    let path = configuration_folder().map(|folder| folder.join("hive-site.xml"));
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(Vec::new()) };
    let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
    text.and_then(|text| properties(&text))
        .map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

fn properties(xml: &str) -> Result<Vec<(String, String)>, String> {
    let package = sxd_document::parser::parse(xml.trim_start_matches('\u{feff}').trim_start())
        .map_err(|error| error.to_string())?;
    let top = package.as_document().root().children().into_iter().filter_map(|node| node.element());
    let mut properties = Vec::new();
    for element in top.flat_map(children) {
        if element.name().local_part() != "property" {
            return Err(format!("<{}> is not a <property>", element.name().local_part()));
        }
        let name = field(element, "name").ok_or("a <property> has no <name>")?;
        let is_secret = SECRET_WORDS.iter().any(|word| {
            let name = name.to_lowercase();
            if word.starts_with('.') { name.ends_with(word) } else { name.contains(word) }
        });
        // As in Hadoop, an empty value leaves the default.
        let value = field(element, "value").filter(|value| !value.is_empty() && !is_secret);
        properties.extend(value.map(|value| (name, value)));
    }
    Ok(properties)
}

fn children(element: Element) -> impl Iterator<Item = Element> {
    element.children().into_iter().filter_map(|node| node.element())
}

fn field(property: Element, name: &str) -> Option<String> {
    let field = children(property).find(|child| child.name().local_part() == name)?;
    let texts = field.children().into_iter().filter_map(|node| node.text());
    Some(texts.map(|text| text.text()).collect::<String>().trim().to_owned())
}
