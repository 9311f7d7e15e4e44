//! A report as plain text.

use std::fmt::{self, Display, Formatter};

use super::report::{Answers, Labels, Report, Sessions};
use super::timing::PAGES;

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} images in {} classes; {} queries", self.images, self.classes, self.queries)?;
        self.model.iter().try_for_each(|model| write!(out, "; model {model}"))?;

        writeln!(out, "\n")?;
        row(out, "Comparison", 11, ["P@16", "Recall@16", "F-measure", "mAP", "Turned", "Mirrored"])?;
        for scores in self.descriptors.iter().chain(&self.classic_parts) {
            let altered = self.orientation.iter().find(|altered| altered.descriptor == scores.descriptor);
            let name =
                if altered.is_some() { scores.descriptor.clone() } else { format!("{} alone", scores.descriptor) };
            let figures =
                [scores.precision_at_16, scores.recall_at_16, scores.f_measure, scores.mean_average_precision];
            let altered = altered.into_iter().flat_map(|altered| [altered.turned, altered.mirrored]);
            row(out, &name, 11, figures.into_iter().chain(altered).map(fixed))?;
        }
        writeln!(out, "Turned, Mirrored: how often such a picture finds its original first.\n")?;

        writeln!(out, "Three rounds of feedback: precision, and the gain over turning the page")?;
        self.feedback.iter().try_for_each(|sessions| feedback(out, &sessions.descriptor, sessions))?;
        if let Some(text) = &self.text {
            feedback(out, "class names as text", text)?;
            row(out, "  first page", 17, [fixed(text.first_page)])?;
        }
        labels(out, &self.labels)?;
        answers(out, &self.answers)?;

        writeln!(out, "\nMilliseconds for a search by classic, and the share of rows scored for one page")?;
        row(out, "Pages", 7, (1..=PAGES).map(|pages| pages.to_string()).chain(["Scored".into()]))?;
        self.timing.iter().try_for_each(|timing| {
            row(out, &timing.name(), 7, timing.milliseconds.iter().copied().chain([timing.scored]).map(fixed))
        })
    }
}

fn feedback(out: &mut Formatter, name: &str, sessions: &Sessions) -> fmt::Result {
    let baseline = sessions.turning_the_page;
    row(out, name, 17, ["Turning the page", "compose", "learn"])?;
    sessions.users.iter().try_for_each(|user| {
        let cells = [fixed(baseline), with_gain(user.compose, baseline), with_gain(user.learn, baseline)];
        row(out, &format!("  {}", user.judges), 17, cells)
    })
}

fn labels(out: &mut Formatter, labels: &Labels) -> fmt::Result {
    writeln!(out, "\nWith up to 10 images of each class labelled")?;
    writeln!(out, "  {:.3} of a label's first 16 suggestions are right", labels.suggestions)?;
    writeln!(
        out,
        "  {:.3} of images are offered a label, {:.3} of them rightly\n",
        labels.offered, labels.offered_rightly
    )?;
    row(out, "With a fifth labelled", 17, ["P@16", "use_labels"])?;
    labels.use_labels.iter().try_for_each(|gain| {
        row(out, &format!("  {}", gain.descriptor), 17, [fixed(gain.without), with_gain(gain.with, gain.without)])
    })
}

fn answers(out: &mut Formatter, Answers { asked, random }: &Answers) -> fmt::Result {
    writeln!(out, "\nLabelling from a few answers: shares of the other pictures")?;
    row(out, "Answers", 7, asked.iter().map(|step| step.answers))?;
    row(out, "  right", 7, asked.iter().map(|step| fixed(step.right)))?;
    row(out, "  sure", 7, asked.iter().map(|step| fixed(step.sure)))?;
    row(out, "  right when sure", 7, asked.iter().map(|step| step.right_when_sure.map_or("-".into(), fixed)))?;
    row(out, "  right, at random", 7, random.iter().map(|step| fixed(step.right)))
}

fn row(out: &mut Formatter, name: &str, width: usize, cells: impl IntoIterator<Item = impl Display>) -> fmt::Result {
    write!(out, "{name:21}")?;
    cells.into_iter().try_for_each(|cell| write!(out, " {cell:>0$}", width - 1))?;
    writeln!(out)
}

fn fixed(figure: f64) -> String {
    format!("{figure:.3}")
}

fn with_gain(figure: f64, baseline: f64) -> String {
    format!("{figure:.3} ({:+.3})", figure - baseline)
}
