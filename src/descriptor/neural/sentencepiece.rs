//! SigLIP's tokenizer from `spiece.model`, which is all that `transformers` saves of it beside a tuned model.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde_json::json;
use tokenizers::Tokenizer;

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

/// By way of the `tokenizer.json` that is missing, since the library builds one from nothing else.
pub fn read(bytes: &[u8]) -> Result<Tokenizer, Cause> {
    let Model { pieces, normalizer } = Model::decode(bytes)?;
    let unknown = pieces.iter().position(|piece| piece.kind == UNKNOWN_KIND);
    let vocabulary = Vec::from_iter(pieces.into_iter().map(|piece| (piece.text, f64::from(piece.score))));
    let replacing =
        |pattern: &str, with: &str| json!({"type": "Replace", "pattern": {"Regex": pattern}, "content": with});
    let mut steps = vec![
        json!({"type": "Lowercase"}),
        replacing(PUNCTUATION, ""),
        replacing(r"\s+", " "),
        json!({"type": "Strip", "strip_left": true, "strip_right": true}),
    ];
    if let Some(Normalizer { character_map }) = normalizer.filter(|normalizer| !normalizer.character_map.is_empty()) {
        steps.push(json!({"type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(character_map)}));
    }
    steps.push(replacing(" {2,}", " "));
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        "model": {"type": "Unigram", "unk_id": unknown, "vocab": vocabulary, "byte_fallback": true},
    });
    tokenizers::from_str(&tokenizer.to_string())
}
