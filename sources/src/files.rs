//! Finds the files below a root, and tells when they have changed.

use std::{
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use dossier_proto::{Error, Result, search::Problem};
use ignore::{
    WalkBuilder,
    gitignore::{Gitignore, GitignoreBuilder},
};

use crate::{Input, Listing, Root, problem};

/// Who keeps a folder, which decides what is passed over in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    /// Dot files and what `.gitignore` names are not meant to be read.
    Person,
    /// A program's data is often in a dot folder, and ignored by git.
    Program,
}

pub fn check_readable(path: &Path) -> Result<()> {
    let opened = fs::metadata(path).and_then(|metadata| match metadata {
        _ if metadata.is_dir() => fs::read_dir(path).map(drop),
        _ if metadata.is_file() => File::open(path).map(drop),
        _ => Err(io::Error::other("it is neither a folder nor a regular file")),
    });
    opened.map_err(|cause| {
        Error::not_found(format!("Cannot read {}: {cause}", path.display()))
            .hint("Check that it exists, is mounted and may be read")
    })
}

/// Lists the files that match the root's globs or, if it has none, that are `usual` for the source.
/// A root that is one file is listed whatever its name.
pub fn walk(root: &Root, keeper: Keeper, usual: impl Fn(&Path) -> bool) -> Result<Listing> {
    let top = std::path::absolute(&root.path)?;
    let metadata = fs::metadata(&top)?;
    if metadata.is_file() {
        let key = key_of(Path::new(top.file_name().unwrap_or_default()));
        return Ok(Listing { inputs: vec![input(key, top, &metadata)], problems: Vec::new() });
    }
    let globs = patterns(&top, "glob", &root.globs)?;
    let wanted = |path: &Path| match globs.is_empty() {
        true => usual(path),
        false => globs.matched_path_or_any_parents(path, false).is_ignore(),
    };
    let mut listing = Listing::default();
    for entry in walker(&top, keeper, patterns(&top, "exclude", &root.excludes)?).build() {
        let entry = match entry {
            Ok(entry) if entry.depth() == 0 => continue,
            Ok(entry) => entry,
            Err(error) => {
                listing.problems.extend(unreadable(&error));
                continue;
            }
        };
        let path = entry.path();
        if entry.path_is_symlink() && (wanted(path) || path.is_dir()) {
            listing.problems.push(problem(path, why_not_followed(path, &top)));
        } else if entry.file_type().is_some_and(|kind| kind.is_file()) && wanted(path) {
            match fs::metadata(path) {
                Ok(metadata) => {
                    let key = key_of(path.strip_prefix(&top)?);
                    listing.inputs.push(input(key, entry.into_path(), &metadata));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => listing.problems.push(problem(path, error)),
            }
        }
    }
    listing.inputs.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    listing.problems.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}

fn walker(top: &Path, keeper: Keeper, excludes: Gitignore) -> WalkBuilder {
    let mut builder = WalkBuilder::new(top);
    builder.standard_filters(keeper == Keeper::Person).git_global(false);
    if keeper == Keeper::Person {
        let inherits = inherits_ignore_rules(top);
        builder.parents(inherits).require_git(inherits);
    }
    builder.filter_entry(move |entry| {
        let name = entry.file_name().as_encoded_bytes();
        let is_scratch = name.starts_with(b"~$") || name.ends_with(b"~") || name == b".git";
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        !is_scratch && !excludes.matched(entry.path(), is_folder).is_ignore()
    });
    builder
}

/// Rules from above a root hold inside its repository, unless they would hide the root itself.
fn inherits_ignore_rules(top: &Path) -> bool {
    let Some(height) = top.ancestors().position(|folder| folder.join(".git").exists()) else {
        return false;
    };
    !top.ancestors().skip(1).take(height).any(|folder| {
        let (rules, _) = Gitignore::new(folder.join(".gitignore"));
        !rules.is_empty() && rules.matched_path_or_any_parents(top, true).is_ignore()
    })
}

fn patterns(top: &Path, option: &str, lines: &[String]) -> Result<Gitignore> {
    let invalid = |error: ignore::Error| {
        Error::invalid(format!("Invalid {option}: {error}"))
            .hint("Write it as a line of .gitignore, such as *.log or drafts/")
    };
    let mut builder = GitignoreBuilder::new(top);
    for line in lines {
        builder.add_line(None, line.trim_start_matches("./")).map_err(invalid)?;
    }
    builder.build().map_err(invalid)
}

/// A faulty line of an ignore file has no I/O error, and hides nothing.
fn unreadable(error: &ignore::Error) -> Option<Problem> {
    match error {
        ignore::Error::WithDepth { err, .. } => unreadable(err),
        ignore::Error::WithPath { path, err } => Some(problem(path, err.io_error()?)),
        _ => None,
    }
}

fn why_not_followed(link: &Path, top: &Path) -> String {
    match (link.canonicalize(), top.canonicalize()) {
        (Err(cause), _) => format!("this link leads nowhere ({cause}); mend or remove it"),
        (Ok(target), Ok(top)) if target.starts_with(&top) => {
            format!("this link is not followed: {} is already in the root", target.display())
        }
        (Ok(target), _) => {
            format!("this link leaves the root; to search {}, index it too", target.display())
        }
    }
}

/// A relative path with `/`. Bytes that are not UTF-8 are spelled out, so keys stay distinct.
fn key_of(relative: &Path) -> String {
    let mut key = String::new();
    for name in relative {
        key.push_str(if key.is_empty() { "" } else { "/" });
        for chunk in name.as_encoded_bytes().utf8_chunks() {
            key.push_str(chunk.valid());
            key.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
    }
    key
}

pub fn input(key: String, path: PathBuf, metadata: &Metadata) -> Input {
    let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
    let nanos = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let mut fingerprint = format!("{}:{nanos}", metadata.len());
    // These catch a copy that kept its size and time, and a change of permissions.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let (seconds, nanos, inode) = (metadata.ctime(), metadata.ctime_nsec(), metadata.ino());
        fingerprint += &format!(":{seconds}.{nanos}:{inode}");
    }
    Input { key, path, fingerprint, modified }
}

/// The extension of `path`, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn is_markdown(path: &Path) -> bool {
    matches!(extension(path).as_str(), "md" | "markdown" | "mdx")
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// One input that stands for those of `files` that exist, if any does.
pub fn joint_input(key: String, path: &Path, files: Vec<PathBuf>) -> Option<Input> {
    let members = files.into_iter().filter_map(|file| {
        let metadata = fs::metadata(&file).ok().filter(Metadata::is_file)?;
        Some(input(name(&file).to_owned(), file, &metadata))
    });
    join(key, path, &members.collect::<Vec<_>>())
}

/// One input that changes whenever one of `members` does, comes or goes.
pub fn join(key: String, path: &Path, members: &[Input]) -> Option<Input> {
    let modified = members.iter().map(|member| member.modified).max()?;
    let mut hasher = blake3::Hasher::new();
    for Input { key, fingerprint, .. } in members {
        hasher.update(format!("{key}\0{fingerprint}\0").as_bytes());
    }
    Some(Input { key, path: path.to_owned(), fingerprint: hasher.finalize().to_string(), modified })
}

/// The folder that `variable` names, else the one called `usual` in the user's home.
pub fn home_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os(variable).filter(|value| !value.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(usual)))
}
