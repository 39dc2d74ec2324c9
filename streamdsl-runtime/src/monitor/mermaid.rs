//! Draws a job's plan as a Mermaid flowchart.

use super::Explanation;

impl Explanation {
    /// The plan as a [Mermaid](https://mermaid.js.org) flowchart.
    pub fn mermaid(&self) -> String {
        let (mut lines, mut edges) = (vec!["flowchart TD".to_owned()], Vec::new());
        for (number, (first, stage)) in (1..).zip(self.stages()) {
            lines.push(format!(
                "  subgraph stage{number}[\"{}\"]",
                escape(&self.heading(number, stage))
            ));
            for (at, operator) in (first..).zip(stage) {
                let label = [operator.title(), operator.detail.clone()]
                    .into_iter()
                    .chain(self.notes(operator).into_iter().take(1));
                let label =
                    Vec::from_iter(label.filter(|line| !line.is_empty()).map(|line| escape(&line)));
                lines.push(format!("    n{}[\"{}\"]", at + 1, label.join("<br>")));
                let arrow = match operator.takes_side {
                    _ if operator.second_input.is_some() => "==>".into(),
                    _ if at == first => format!("==>|{}|", self.exchange(operator, 0)),
                    true => "-.->|side output|".into(),
                    false => "-->".into(),
                };
                let inputs = operator.input.into_iter().chain(operator.second_input);
                edges.extend(inputs.map(|input| format!("  n{} {arrow} n{}", input + 1, at + 1)));
            }
            lines.push("  end".into());
        }
        lines.into_iter().chain(edges).map(|line| line + "\n").collect()
    }
}

/// Replaces each character that Mermaid, Markdown or HTML might act on with an entity.
fn escape(text: &str) -> String {
    let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    let spell = |(at, c): (usize, char)| match c {
        ' ' | ',' | '(' | ')' | '=' => c.into(),
        '_' if is_word(text[..at].chars().next_back())
            && is_word(text[at + 1..].chars().next()) =>
        {
            c.into()
        }
        _ if c.is_alphanumeric() => c.into(),
        _ => format!("#{};", u32::from(c)),
    };
    text.char_indices().map(spell).collect()
}
