//! The sending end of the vault service's `Receive` stream. Dropping it abandons the file.

use axum::body::Bytes;
use futures_util::stream::{self, StreamExt};
use tokio::sync::mpsc;
use tonic::Streaming;
use vaultgate_proto::piece::Kind;
use vaultgate_proto::receipt::Kind as ReceiptKind;
use vaultgate_proto::{Caller, Error, Nothing, Piece, Placed, Receipt, Result, Ticket};

use crate::vault_client::{Rpc, explain};

const PIECE_BYTES: usize = 256 << 10;

pub struct Sink {
    pieces: mpsc::Sender<Kind>,
    receipts: Streaming<Receipt>,
}

impl Sink {
    /// `first` says what is coming. The vault service checks that before any byte is sent.
    pub async fn open(mut vault: Rpc, caller: &Caller, first: Kind) -> Result<(Self, Ticket)> {
        // One piece waits at most, so a slow disk slows the sender down instead of filling memory.
        let (pieces, mut waiting) = mpsc::channel(1);
        let all = stream::iter([first]).chain(stream::poll_fn(move |context| waiting.poll_recv(context)));
        let answer = vault.receive(caller.request(all.map(|kind| Piece { kind: Some(kind) }))).await;
        let mut sink = Self { pieces, receipts: answer.map_err(|status| explain(&status, false))?.into_inner() };
        match sink.receipt(false).await? {
            ReceiptKind::Ticket(ticket) => Ok((sink, ticket)),
            _ => Err(out_of_turn()),
        }
    }

    pub async fn send(&mut self, mut data: Bytes) -> Result<()> {
        while !data.is_empty() {
            let piece = Kind::Data(data.split_to(PIECE_BYTES.min(data.len())));
            tokio::select! {
                biased;
                Ok(()) = self.pieces.send(piece) => {}
                // It speaks before the end only to refuse.
                receipt = next_receipt(&mut self.receipts, false) => return Err(receipt.err().unwrap_or_else(out_of_turn)),
            }
        }
        Ok(())
    }

    /// The last receipt.
    pub async fn end(mut self) -> Result<ReceiptKind> {
        // If it has stopped listening, its receipt says why.
        let _ = self.pieces.send(Kind::End(Nothing {})).await;
        self.receipt(true).await
    }

    /// [`Self::end`] for a tool, whose refusals are all errors.
    pub async fn place(self) -> Result<Placed> {
        match self.end().await? {
            ReceiptKind::Placed(placed) => Ok(placed),
            ReceiptKind::NotText(message) => Err(Error::invalid(message)),
            _ => Err(out_of_turn()),
        }
    }

    async fn receipt(&mut self, may_have_written: bool) -> Result<ReceiptKind> {
        next_receipt(&mut self.receipts, may_have_written).await
    }
}

async fn next_receipt(receipts: &mut Streaming<Receipt>, may_have_written: bool) -> Result<ReceiptKind> {
    let receipt = receipts.message().await.map_err(|status| explain(&status, may_have_written))?;
    receipt.and_then(|receipt| receipt.kind).ok_or_else(out_of_turn)
}

pub fn out_of_turn() -> Error {
    Error::internal("the vault service answered out of turn")
}
