//! Columns for a terminal.

/// Figures are aligned to the right. The last column is text, and is cut to fit.
pub(super) struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(
        headings: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Self {
        Self {
            rows: [headings.map(str::to_owned)].into_iter().chain(rows).map(Vec::from).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// The headings, then the rows.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let width = |column: usize| {
            self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.rows[0].len() - 1).map(width).collect();
        self.rows.iter().map(move |row| {
            let figures: String =
                row.iter().zip(&widths).map(|(cell, &width)| format!("  {cell:>width$}")).collect();
            format!("{figures}  {}", row[widths.len()])
        })
    }
}

/// `line`, with an ellipsis in place of what goes beyond `width` characters.
pub(super) fn fit(line: &str, width: usize) -> String {
    match line.chars().nth(width) {
        Some(_) => line.chars().take(width.saturating_sub(1)).chain(['…']).collect(),
        None => line.to_owned(),
    }
}
