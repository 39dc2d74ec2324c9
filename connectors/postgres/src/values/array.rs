//! The text of an array with one dimension: `{1,NULL,"a b"}`.

/// An array that is being written.
pub(crate) struct Array(String);

impl Array {
    pub(crate) fn new() -> Self {
        Self("{".into())
    }

    /// `None` is a null.
    pub(crate) fn push(&mut self, element: Option<&str>) {
        let Self(text) = self;
        if text.len() > 1 {
            text.push(',');
        }
        let Some(element) = element else { return text.push_str("NULL") };
        text.push('"');
        if element.contains(['"', '\\']) {
            text.push_str(&element.replace('\\', "\\\\").replace('"', "\\\""));
        } else {
            text.push_str(element);
        }
        text.push('"');
    }

    pub(crate) fn finish(self) -> String {
        self.0 + "}"
    }
}

/// The elements of an array as Postgres writes it, or `None` if it has several dimensions.
pub(super) fn elements(text: &str) -> Option<Vec<Option<String>>> {
    // Bounds, as in `[0:1]={..}`, come first if they do not start at 1.
    let inner = text.split_once('{')?.1.strip_suffix('}')?;
    let (mut elements, mut characters) = (Vec::new(), inner.chars().peekable());
    while let Some(&first) = characters.peek() {
        if first == '{' {
            return None;
        }
        let (mut element, mut is_quoted) = (String::new(), false);
        while let Some(character) = characters.next() {
            match character {
                '"' => is_quoted = !is_quoted,
                '\\' => element.push(characters.next()?),
                ',' if !is_quoted => break,
                other => element.push(other),
            }
        }
        elements.push((first == '"' || element != "NULL").then_some(element));
    }
    Some(elements)
}
