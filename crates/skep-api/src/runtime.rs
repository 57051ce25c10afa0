//! What users' programs find around them in an executor pod.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    /// The image in which programs run. Any Linux image will do: skep brings itself along.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub image: Option<String>,

    /// Scripts and side files for each program's working directory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub files: Vec<FileSource>,

    /// Zip and tar files, each unpacked there into a folder of its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub archives: Vec<FileSource>,

    /// Variables for programs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub env: Vec<Variable>,

    /// Secrets whose every key is a variable for programs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub env_from: Vec<VariableSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.configMap) != has(self.location)",
    "message": "set exactly one of configMap and location",
}]))]
#[serde(rename_all = "camelCase")]
pub struct FileSource {
    /// A ConfigMap whose every key is a file. The run waits until it exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub config_map: Option<String>,

    /// An object, a folder or a pattern, as a URL or a path from the top of the warehouse's bucket.
    /// `#name` at its end gives it another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub location: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    #[schemars(length(min = 1, max = 253))]
    pub name: String,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 65_536))]
    pub value: Option<String>,

    /// Takes the place of `value`. The operator never reads the Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueSource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValueSource {
    pub secret_key_ref: SecretKey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// A Secret in the same namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariableSource {
    pub secret_ref: SecretName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// A Secret in the same namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

impl Runtime {
    /// The variables whose values are in the spec.
    pub fn plain_variables(&self) -> BTreeMap<String, String> {
        let plain = self.env.iter().filter(|variable| variable.value_from.is_none());
        plain.map(|it| (it.name.clone(), it.value.clone().unwrap_or_default())).collect()
    }

    /// The variables that come from a key of a Secret.
    pub fn secret_variables(&self) -> impl Iterator<Item = (&str, &SecretKey)> {
        self.env.iter().filter_map(|it| Some((&*it.name, &it.value_from.as_ref()?.secret_key_ref)))
    }
}
