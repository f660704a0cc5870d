//! Compiles `vault.proto` without protoc, and makes every `…Request` message readable from a tool's JSON arguments.

use protox::prost_reflect::{FieldDescriptor, Kind};

const DERIVE: &str = "#[derive(serde::Deserialize, schemars::JsonSchema)]";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=vault.proto");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).open_file("vault.proto")?;
    let pool = compiler.descriptor_pool();

    let mut builder = tonic_prost_build::configure().bytes(".");
    for enumeration in pool.all_enums() {
        let attributes = format!("{DERIVE} #[serde(rename_all = \"kebab-case\")] #[schemars(inline)]");
        builder = builder.enum_attribute(format!(".{}", enumeration.full_name()), attributes);
    }
    let requests: Vec<_> = pool.all_messages().filter(|message| message.name().ends_with("Request")).collect();
    let lists = requests.iter().flat_map(|request| request.fields()).filter(FieldDescriptor::is_list);
    let items = lists.filter_map(|list| list.kind().as_message().cloned());
    for request in requests.iter().cloned().chain(items) {
        let attributes = format!("{DERIVE} #[serde(rename_all = \"camelCase\")] #[schemars(inline)]");
        builder = builder.message_attribute(format!(".{}", request.full_name()), attributes);
        for field in request.fields() {
            builder = builder.field_attribute(format!(".{}", field.full_name()), field_attributes(&field));
        }
    }
    Ok(builder.compile_fds(compiler.file_descriptor_set())?)
}

fn field_attributes(field: &FieldDescriptor) -> String {
    let optional = field.field_descriptor_proto().proto3_optional();
    match field.kind() {
        _ if field.is_map() || (field.is_list() && comment(field).contains("Default:")) => {
            "#[serde(default)]".to_owned()
        }
        // prost keeps an enum as an integer; callers send its name.
        Kind::Enum(enumeration) => {
            let (name, default) = (enumeration.name(), if optional { "default, " } else { "" });
            format!(
                "#[serde({default}deserialize_with = \"crate::json::enumeration::<_, {name}, _>\")] \
                 #[schemars(with = \"{name}\")]"
            )
        }
        Kind::Message(_) if !optional && !field.is_list() => "#[schemars(required)]".to_owned(),
        _ => String::new(),
    }
}

fn comment(field: &FieldDescriptor) -> String {
    let file = field.parent_file();
    let mut places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    places.find(|place| place.path == field.path()).map(|place| place.leading_comments().to_owned()).unwrap_or_default()
}
