//! The RPCs that move a file in: reserving an upload, and the stream of its bytes.

use std::time::Instant;

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use vaultgate_proto::piece::Kind;
use vaultgate_proto::receipt::Kind as ReceiptKind;
use vaultgate_proto::{Error, ErrorCode, MAX_REQUEST_BYTES, Piece, Receipt, Reservation, Ticket, Upload};
use vaultgate_runtime::config::Access;

use super::{Answer, Service};
use crate::ops::ReadOperation;
use crate::ops::files::{self, Placement};
use crate::transfer::{Expected, Received};

pub type Receipts = BoxStream<'static, Result<Receipt, Status>>;

impl Service {
    pub(super) async fn reserve<Q: Send + 'static>(
        &self,
        request: Request<Q>,
        check: ReadOperation<Q, Upload>,
    ) -> Answer<Reservation> {
        let (caller, _) = self.admit(request.metadata(), Access::Write).await?;
        let upload = Upload { caller: Some(caller), ..self.read(request, check).await?.into_inner() };
        let reservations = &self.transfers.reservations;
        let token = reservations.add(upload.clone(), Instant::now())?;
        Ok(Response::new(Reservation { token, seconds: reservations.lifetime.as_secs(), upload: Some(upload) }))
    }

    /// The first receipt says whether to send the bytes, and the second what became of them.
    pub(super) async fn take_in(&self, mut request: Request<Streaming<Piece>>) -> Answer<Receipts> {
        let (upload, tool, place) = match request.get_mut().message().await?.and_then(|piece| piece.kind) {
            Some(Kind::Token(token)) => {
                let upload = self.transfers.reservations.spend(&token, Instant::now());
                let upload =
                    upload.ok_or_else(|| Error::new(ErrorCode::NotFound, "unknown, spent or expired token"))?;
                let tool = if upload.replaces.is_some() { "replace-file" } else { "upload-file" };
                (upload, tool, Some(self.transfers.place_for_upload()))
            }
            Some(Kind::NewFile(file)) => {
                let (caller, _) = self.admit(request.metadata(), Access::Write).await?;
                let (tool, size) = if file.fetched {
                    ("fetch-file", self.limits.fetch_bytes)
                } else {
                    ("create-file", MAX_REQUEST_BYTES as u64)
                };
                let path = self.read(caller.request(file), files::check_new).await?.into_inner();
                (Upload { path, size, caller: Some(caller), ..Upload::default() }, tool, None)
            }
            _ => return Err(Error::invalid("The first piece must be a token or a new file").into()),
        };
        let busy = matches!(place, Some(None));
        let ticket = Receipt { kind: Some(ReceiptKind::Ticket(Ticket { upload: Some(upload.clone()), busy })) };

        let service = self.clone();
        let outcome = async move {
            let _place = place;
            let Upload { path, size, sha256, replaces, caller } = upload;
            let expected =
                Expected { path: path.clone(), max_bytes: size, sha256: Some(sha256).filter(|hash| !hash.is_empty()) };
            let kind = match service.transfers.receive(request.into_inner(), expected).await? {
                Received::Refused(kind) => kind,
                Received::Whole { image, mut placed } => {
                    let placement = caller.unwrap_or_default().request(Placement { path, replaces, image });
                    placed.change = Some(service.write(tool, placement, files::place).await?.into_inner());
                    ReceiptKind::Placed(placed)
                }
            };
            Ok(Receipt { kind: Some(kind) })
        };
        Ok(Response::new(stream::iter([Ok(ticket)]).chain(stream::once(outcome).take(usize::from(!busy))).boxed()))
    }
}
