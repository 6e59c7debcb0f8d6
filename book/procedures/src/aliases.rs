//! Finds the items of a crate that have a `doc(alias)`.
//!
//! It reads tokens, because many items stand in macros, which a parser of items would pass over.

use std::path::Path;
use std::{fs, io};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// An item that carries MPI's name for it.
pub(crate) struct Alias {
    pub(crate) procedure: String,
    /// The crate's top module that holds it.
    pub(crate) module: String,
    /// The type or trait that it belongs to, or else its own name.
    pub(crate) owner: String,
    pub(crate) member: Option<String>,
}

#[derive(Default)]
pub(crate) struct Crate {
    pub(crate) aliases: Vec<Alias>,
    /// The names that it re-exports from `rmpi_core`, each with the top module that does so.
    pub(crate) exports: Vec<(String, String)>,
    /// Its structs and traits, each with the top module that defines it.
    types: Vec<(String, String)>,
}

impl Crate {
    /// Reads the sources in `directory`.
    pub(crate) fn read(directory: &Path) -> io::Result<Self> {
        let mut found = Self::default();
        found.read_within(directory, None)?;
        // A type's methods may stand in other modules than its own.
        for alias in &mut found.aliases {
            if let [(_, home)] =
                found.types.iter().filter(|(name, _)| *name == alias.owner).collect::<Vec<_>>()[..]
            {
                alias.module.clone_from(home);
            }
        }
        Ok(found)
    }

    fn read_within(&mut self, directory: &Path, module: Option<&str>) -> io::Result<()> {
        let mut paths =
            fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let module = module.unwrap_or(&stem);
            if path.is_dir() {
                self.read_within(&path, Some(module))?;
                continue;
            }
            let unreadable = |error| io::Error::other(format!("{}: {error}", path.display()));
            let tokens = listed(fs::read_to_string(&path)?.parse().map_err(unreadable)?);
            File { found: self, module, tokens: &tokens }.walk(&tokens, None, None);
        }
        Ok(())
    }
}

struct File<'a> {
    found: &'a mut Crate,
    module: &'a str,
    tokens: &'a [TokenTree],
}

impl File<'_> {
    /// `owner` is the enclosing type or trait. In a macro's rules, `subject` is what a variable stands for as one.
    fn walk(&mut self, tokens: &[TokenTree], owner: Option<&str>, subject: Option<&str>) {
        let mut start = 0;
        for (at, token) in tokens.iter().enumerate() {
            let (head, rest) = (&tokens[start..at], &tokens[at + 1..]);
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ';' => {
                    self.note_exports(head);
                    start = at + 1;
                }
                TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => {
                    for procedure in aliases_in(group.stream()) {
                        self.note_alias(procedure, head, rest, owner);
                    }
                }
                TokenTree::Group(group) => {
                    let is_body = group.delimiter() == Delimiter::Brace && !has_word(head, "use");
                    let inner = owner_in(head, subject).filter(|_| is_body);
                    let subject = self.subject_of_macro(head).or(subject.map(str::to_owned));
                    self.walk(&listed(group.stream()), inner.as_deref().or(owner), subject.as_deref());
                    start = if is_body { at + 1 } else { start };
                }
                TokenTree::Ident(word) if word == "struct" || word == "trait" => {
                    self.found.types.extend(words(rest).next().map(|name| (name, self.module.to_owned())));
                }
                _ => {}
            }
        }
    }

    /// `before` and `after` surround the attribute.
    fn note_alias(
        &mut self,
        procedure: String,
        before: &[TokenTree],
        after: &[TokenTree],
        owner: Option<&str>,
    ) {
        const KEYWORDS: [&str; 9] =
            ["pub", "const", "unsafe", "async", "fn", "struct", "enum", "trait", "type"];
        let Some(name) = words(after).find(|word| !KEYWORDS.contains(&word.as_str())) else { return };
        // A macro may list a type, and then just the name of a method.
        let is_bare = words(after).next().is_some_and(|first| first == name);
        let owner = owner.map(str::to_owned).or_else(|| words(before).last().filter(|_| is_bare));
        let (owner, member) = match owner {
            Some(owner) => (owner, Some(name)),
            None => (name, None),
        };
        self.found.aliases.push(Alias { procedure, module: self.module.to_owned(), owner, member });
    }

    fn note_exports(&mut self, statement: &[TokenTree]) {
        if words(statement).take(3).eq(["pub", "use", "rmpi_core"]) && !has_word(statement, "crate") {
            let names = match statement.last() {
                Some(TokenTree::Group(list)) => listed(list.stream()),
                last => last.into_iter().cloned().collect(),
            };
            // A name with `as` is not the one that the core's alias stands at.
            for name in names.split(|token| token.to_string() == ",").filter(|name| name.len() == 1) {
                self.found.exports.push((name[0].to_string(), self.module.to_owned()));
            }
        }
    }

    /// If `head` opens a macro's rules, the first word that this file calls the macro with.
    fn subject_of_macro(&self, head: &[TokenTree]) -> Option<String> {
        let name = words(head).skip_while(|word| word != "macro_rules").nth(1)?;
        self.tokens.windows(3).find_map(|call| match call {
            [TokenTree::Ident(called), TokenTree::Punct(_), TokenTree::Group(arguments)]
                if *called == name =>
            {
                words(&listed(arguments.stream())).next()
            }
            _ => None,
        })
    }
}

/// The type or trait whose items follow `head`, if that opens an `impl` or a `trait`.
fn owner_in(head: &[TokenTree], subject: Option<&str>) -> Option<String> {
    let mut depth = 0;
    let mut outside_angles = head.iter().map(TokenTree::to_string).filter(|token| {
        depth += i32::from(token == "<") - i32::from(token == ">" && depth > 0);
        depth == 0 && token != ">"
    });
    let kind = outside_angles.find(|token| ["impl", "trait", "fn"].contains(&token.as_str()))?;
    let name = outside_angles.next().filter(|_| kind != "fn")?;
    if name == "$" { subject.map(str::to_owned) } else { Some(name) }
}

/// The names of MPI's that an attribute gives as aliases.
fn aliases_in(attribute: TokenStream) -> Vec<String> {
    let text = attribute.to_string().replace(' ', "");
    let quoted = text.strip_prefix("doc(alias").unwrap_or_default().split('"');
    quoted.filter(|name| name.starts_with("MPI_")).map(str::to_owned).collect()
}

fn listed(tokens: TokenStream) -> Vec<TokenTree> {
    tokens.into_iter().collect()
}

fn words(tokens: &[TokenTree]) -> impl Iterator<Item = String> {
    tokens.iter().filter(|token| matches!(token, TokenTree::Ident(_))).map(TokenTree::to_string)
}

fn has_word(tokens: &[TokenTree], word: &str) -> bool {
    words(tokens).any(|other| other == word)
}
