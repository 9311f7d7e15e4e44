//! `lookalike eval`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::descriptor::neural::Model;
use crate::eval::{self, Set};

#[derive(Args)]
pub struct Eval {
    /// A folder with a folder of pictures for each class
    folder: PathBuf,
    /// Also scores `neural`: siglip (images and text), dinov2 (images), or a folder
    #[arg(long)]
    model: Option<String>,
    /// The most pictures to use as queries
    #[arg(long, default_value = "1000", value_name = "N")]
    queries: NonZeroUsize,
    /// Prints JSON in place of tables
    #[arg(long)]
    json: bool,
    /// Draws the precision-recall curves, the accuracy against the number of answers, and the search times
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        eval::check_layout(&self.folder)?;
        if let Some(plot) = &self.plot {
            let is_svg = plot.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
            ensure!(is_svg, "--plot draws SVG; give it a name that ends in .svg");
            let has_folder = std::path::absolute(plot)?.parent().is_some_and(|folder| folder.is_dir());
            ensure!(has_folder, "the folder of {} does not exist", plot.display());
        }
        let model = self.model.as_deref().filter(|&name| name != super::model::NONE).map(Model::load).transpose()?;
        let report = eval::evaluate(&Set::import(&self.folder, model)?, self.queries.get())?;
        let text = if self.json { serde_json::to_string_pretty(&report)? + "\n" } else { report.to_string() };
        std::io::stdout().write_all(text.as_bytes())?;
        if let Some(plot) = &self.plot {
            std::fs::write(plot, eval::svg(&report)).with_context(|| format!("cannot write {}", plot.display()))?;
        }
        Ok(())
    }
}
