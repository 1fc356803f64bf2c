//! The values read from the environment, which no message may show.

/// Masking shorter values wherever they occur would garble every message.
const SHORTEST_MASKED: usize = 4;
/// A run of this many characters from a secret is no coincidence.
const SHORTEST_FRAGMENT: usize = 12;

/// Each with the name of its variable.
#[derive(Clone, Default)]
pub struct Secrets(pub(super) Vec<(String, String)>);

impl Secrets {
    /// `text` with each secret replaced by the reference that named it. A message may have cut a secret
    /// short, rewrapped it or quoted one of its words, so such parts are masked too.
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, secret) in self.0.iter().filter(|(_, secret)| secret.len() >= SHORTEST_MASKED) {
            let reference = format!("${{env:{name}}}");
            text = mask_fragments(&text.replace(secret, "\0"), secret);
            for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_MASKED) {
                text = text.replace(line, "\0");
            }
            for word in
                secret.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
            {
                text = text.replace(&format!("`{word}`"), "`\0`");
            }
            text = text.replace('\0', &reference);
        }
        text
    }
}

/// Replaces each long run of `text` that occurs in `secret` by a NUL.
fn mask_fragments(text: &str, secret: &str) -> String {
    let (mut masked, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let ends = rest.char_indices().map(|(start, c)| start + c.len_utf8()).skip(SHORTEST_FRAGMENT - 1);
        let shared = ends.take_while(|end| secret.contains(&rest[..*end])).last();
        masked.push(shared.map_or(first, |_| '\0'));
        rest = &rest[shared.unwrap_or(first.len_utf8())..];
    }
    masked
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_was_cut_rewrapped_or_taken_apart_is_masked() {
        let secrets = Secrets(vec![("T".to_owned(), "sk-Live9abcdefghij\nsecond".to_owned())]);
        assert_eq!(secrets.mask("cannot cast 'sk-Live9abcde…"), "cannot cast '${env:T}…");
        assert_eq!(secrets.mask("'sk-Live9abcdefghij second'"), "'${env:T} ${env:T}'");
        assert_eq!(secrets.mask("uses `sk`, a task"), "uses `${env:T}`, a task");
    }
}
