//! SigLIP's tokenizer from `spiece.model`, which is all that `transformers` saves of it beside a tuned model.

use prost::Message;
use tokenizers::models::unigram::Unigram;
use tokenizers::normalizers::replace::ReplacePattern;
use tokenizers::normalizers::{Lowercase, Precompiled, Replace, Sequence, Strip};
use tokenizers::pre_tokenizers::metaspace::Metaspace;
use tokenizers::{NormalizerWrapper, Tokenizer};

use super::error::Cause;

const UNKNOWN_KIND: i32 = 2;
/// SigLIP drops ASCII punctuation, except for what its special tokens are written with.
const PUNCTUATION: &str = "[!-.:;=?@\\[-`{-~]";

/// The fields of SentencePiece's `ModelProto` that matter here.
#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, tag = "3")]
    kind: i32,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    character_map: Vec<u8>,
}

pub fn read(bytes: &[u8]) -> Result<Tokenizer, Cause> {
    let Model { pieces, normalizer } = Model::decode(bytes)?;
    let unknown = pieces.iter().position(|piece| piece.kind == UNKNOWN_KIND);
    let vocabulary = pieces.into_iter().map(|piece| (piece.text, piece.score.into())).collect();
    let replacing = |pattern: &str, with| Replace::new(ReplacePattern::Regex(pattern.into()), with);
    let mut steps: Vec<NormalizerWrapper> = vec![
        Lowercase.into(),
        replacing(PUNCTUATION, "")?.into(),
        replacing(r"\s+", " ")?.into(),
        Strip::new(true, true).into(),
    ];
    if let Some(Normalizer { character_map }) = normalizer.filter(|normalizer| !normalizer.character_map.is_empty()) {
        steps.push(Precompiled::from(&character_map)?.into());
    }
    steps.push(replacing(" {2,}", " ")?.into());
    let mut tokenizer = Tokenizer::new(Unigram::from(vocabulary, unknown, true)?);
    tokenizer.with_normalizer(Some(Sequence::new(steps)))?;
    tokenizer.with_pre_tokenizer(Some(Metaspace::default()));
    Ok(tokenizer)
}
