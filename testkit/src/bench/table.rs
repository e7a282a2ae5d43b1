//! Tables of measurements and of their ratios, printed as Markdown.

use std::fmt;

/// The geometric mean, which is the fair mean of ratios.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<f64> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// One number for each row and contender.
#[derive(Clone, Debug)]
pub struct Table {
    title: String,
    columns: Vec<String>,
    rows: Vec<(String, Vec<f64>)>,
}

impl Table {
    /// An empty table; `title` heads the column of row names.
    pub fn new(title: &str, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            title: title.into(),
            columns: columns.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
        }
    }

    /// Adds a row with one value for each column.
    pub fn row(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        let values: Vec<f64> = values.into_iter().collect();
        assert_eq!(values.len(), self.columns.len(), "the row {name} does not fit the table");
        self.rows.push((name.into(), values));
    }

    /// Whether no row was added.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Every value divided by its row's value in the column `base`, and a last row of geometric means.
    #[must_use]
    pub fn ratios(&self, title: &str, base: &str) -> Self {
        let base = self.position(base);
        let mut ratios = Self::new(title, &self.columns);
        for (name, values) in &self.rows {
            ratios.row(name, values.iter().map(|value| value / values[base]));
        }
        let means: Vec<f64> = self.columns.iter().map(|column| ratios.mean(column)).collect();
        ratios.row("geometric mean", means);
        ratios
    }

    /// The table with one more column, worked out from each row's values.
    #[must_use]
    pub fn with_column(&self, name: &str, value: impl Fn(&[f64]) -> f64) -> Self {
        let mut wider = self.clone();
        wider.columns.push(name.into());
        for (_, values) in &mut wider.rows {
            values.push(value(values));
        }
        wider
    }

    /// The geometric mean of a column.
    pub fn mean(&self, column: &str) -> f64 {
        let column = self.position(column);
        geometric_mean(self.rows.iter().map(|(_, values)| values[column]))
    }

    fn position(&self, column: &str) -> usize {
        self.columns
            .iter()
            .position(|name| name == column)
            .unwrap_or_else(|| panic!("no column {column}"))
    }
}

impl fmt::Display for Table {
    /// Two decimals, unless the format asks for another precision.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = f.precision().unwrap_or(2);
        let mut lines = vec![[std::slice::from_ref(&self.title), &self.columns].concat()];
        for (name, values) in &self.rows {
            let cells = values.iter().map(|value| format!("{value:.precision$}"));
            lines.push(std::iter::once(name.clone()).chain(cells).collect());
        }
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).fold(2, usize::max)
        };
        let widths: Vec<usize> = (0..=self.columns.len()).map(width).collect();
        let rule = widths
            .iter()
            .enumerate()
            .map(|(column, width)| "-".repeat(width - 1) + if column == 0 { "-" } else { ":" });
        lines.insert(1, rule.collect());
        for line in lines {
            write!(f, "| {:<1$} |", line[0], widths[0])?;
            for (cell, width) in line.iter().zip(&widths).skip(1) {
                write!(f, " {cell:>width$} |")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_end_with_their_geometric_mean() {
        let mut table = Table::new("seconds", ["a", "b"]);
        table.row("one", [1.0, 2.0]);
        table.row("two", [2.0, 16.0]);
        let printed = table.ratios("ratio", "a").to_string();
        assert_eq!(printed.lines().last(), Some("| geometric mean | 1.00 | 4.00 |"));
    }
}
