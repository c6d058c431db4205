/// Prints each figure as it comes, and the ratios at the end.
#[derive(Default)]
pub struct Report {
    ratios: Vec<String>,
}

impl Report {
    /// Returns the median.
    pub fn figure(&self, name: &str, unit: &str, mut rounds: Vec<f64>) -> f64 {
        let median = percentile(&mut rounds, 50);
        let decimals = if median < 100.0 { 1 } else { 0 };
        let spread = match rounds[..] {
            [least, .., most] => format!(" ({least:.decimals$} to {most:.decimals$})"),
            _ => String::new(),
        };
        println!("{name:<66}{median:>9.decimals$} {unit}{spread}");
        median
    }

    pub fn ratio(&mut self, name: &str, ours: f64, theirs: f64) {
        self.ratios.push(format!("{name:<66}{:>9.2}x", ours / theirs));
    }

    pub fn print_ratios(&self) {
        println!("\nRatios of medians\n{}", self.ratios.join("\n"));
    }
}

/// By nearest rank. It sorts the values.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
