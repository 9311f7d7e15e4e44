//! RFC 9457 errors, and the one table from causes to codes and statuses.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::descriptor::neural::ModelError;
use crate::error::Error;
use crate::memory::Shortage;
use crate::picture::PictureError;
use crate::record::Invalid;
use crate::store::StoreError;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// A stable name for what went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Timeout,
    Conflict,
    SearchExpired,
    PreconditionFailed,
    TooLarge,
    NotAPicture,
    UnsupportedPicture,
    DamagedPicture,
    InvalidValue,
    NoModel,
    NoMatching,
    Internal,
    DamagedStore,
    Busy,
    Unavailable,
    DiskFull,
}

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Timeout => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict => StatusCode::CONFLICT,
            Self::SearchExpired => StatusCode::GONE,
            Self::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotAPicture | Self::UnsupportedPicture => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::DamagedPicture | Self::InvalidValue | Self::NoModel | Self::NoMatching => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::Internal | Self::DamagedStore => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Busy | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        }
    }

    fn of(error: &Error) -> Self {
        match error {
            Error::Picture(PictureError::NotAPicture { .. }) => Self::NotAPicture,
            Error::Picture(PictureError::Unsupported { .. }) => Self::UnsupportedPicture,
            Error::Picture(PictureError::Damaged { .. }) => Self::DamagedPicture,
            Error::Picture(PictureError::TooManyPixels { .. } | PictureError::TooManyBytes { .. })
            | Error::Invalid(Invalid::MetadataTooLarge { .. }) => Self::TooLarge,
            Error::Picture(PictureError::BadCrop { .. })
            | Error::Invalid(_)
            | Error::Model(ModelError::Tokenize { .. })
            | Error::NoVector { .. }
            | Error::Contradiction { .. }
            | Error::Impossible { .. } => Self::InvalidValue,
            Error::NoModel { .. } | Error::Model(ModelError::NoTextTower { .. }) => Self::NoModel,
            Error::NoMatching => Self::NoMatching,
            Error::UnknownDescriptor { .. } => Self::BadRequest,
            Error::BackupRunning
            | Error::Interrupted(_)
            | Error::Store(StoreError::Interrupted(_))
            | Error::Memory(Shortage::Busy(_))
            | Error::Picture(PictureError::Interrupted(_) | PictureError::Memory(Shortage::Busy(_))) => Self::Busy,
            Error::Memory(_) | Error::Picture(PictureError::Memory(_)) => Self::TooLarge,
            Error::NoCollection { .. }
            | Error::NoKey
            | Error::NoDescriptor { .. }
            | Error::Store(StoreError::Erased)
            | Error::NoImage { .. }
            | Error::FileGone { .. }
            | Error::NoLabel { .. }
            | Error::NotInTrash { .. }
            | Error::NoChange { .. } => Self::NotFound,
            Error::DescriptorTaken { .. }
            | Error::Conflict { .. }
            | Error::IdTaken { .. }
            | Error::NotDuplicates { .. } => Self::Conflict,
            Error::Unexpected { .. } => Self::PreconditionFailed,
            Error::ExpiredSearch => Self::SearchExpired,
            Error::Store(StoreError::DiskFull) => Self::DiskFull,
            Error::Store(StoreError::Unavailable { .. }) => Self::Unavailable,
            Error::Store(StoreError::Damaged { .. }) => Self::DamagedStore,
            Error::Store(_) | Error::Model(_) => Self::Internal,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    /// Always `about:blank`; tell errors apart by `code`.
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub code: Code,
    /// What to change.
    pub detail: String,
}

impl Problem {
    pub fn new(code: Code, detail: impl ToString) -> Self {
        // A detail may quote what was sent, which can be long.
        const LONGEST_DETAIL: usize = 2000;
        let status = code.status();
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self { r#type: "about:blank".into(), title, status: status.as_u16(), code, detail }
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(Code::BadRequest, detail)
    }

    pub fn internal() -> Self {
        Self::new(Code::Internal, "the request failed unexpectedly; the server's log has the cause")
    }
}

impl<E: Into<Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error = error.into();
        Self::new(Code::of(&error), error)
    }
}

/// The cause of a failure that is the server's own, on its way to the request's line in the log.
#[derive(Clone)]
pub struct Fault(pub String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let fault =
            (status.is_server_error() && self.code != Code::Busy).then(|| axum::Extension(Fault(self.detail.clone())));
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], fault, axum::Json(self)).into_response();
        let hint = match status {
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => None,
        };
        response.headers_mut().extend(hint);
        response
    }
}
