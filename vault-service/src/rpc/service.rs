//! Which operation answers which RPC.

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use vaultgate_proto::vault_service_server::VaultService;
use vaultgate_proto::*;
use vaultgate_runtime::config::Access;

use super::receive::Receipts;
use super::{Answer, Service};
use crate::graph;
use crate::ops::{
    agent_tasks, checkboxes, context, create, daily, delete, describe, edit, files, history, link_check, links, list,
    moves, patch, properties, query, read, search, tags, undo,
};

/// A macro, because `async_trait` must see every method as it is written out.
macro_rules! service {
    (
        reads { $($read:ident($question:ty) -> $reply:ty = $act:path;)* }
        writes { $($write:ident($order:ty) as $tool:literal = $plan:path;)* }
        $($other:tt)*
    ) => {
        #[tonic::async_trait]
        impl VaultService for Service {
            $(async fn $read(&self, request: Request<$question>) -> Answer<$reply> {
                self.read(request, $act).await
            })*
            $(async fn $write(&self, request: Request<$order>) -> Answer<Change> {
                self.write($tool, request, $plan).await
            })*
            $($other)*
        }
    };
}

service! {
    reads {
        list_notes(ListNotesRequest) -> FileList = list::notes;
        list_files(ListFilesRequest) -> FileList = list::files;
        new_notes(RecentNotesRequest) -> NameList = list::new_notes;
        changed_notes(RecentNotesRequest) -> NameList = list::changed_notes;
        list_tags(ListTagsRequest) -> NameList = tags::list;
        search_tags(SearchTagsRequest) -> NameList = tags::search;
        search_vault(SearchVaultRequest) -> MatchList = search::exact;
        search_notes(SearchNotesRequest) -> HitList = search::ranked;
        find_backlinks(FindBacklinksRequest) -> NameList = links::backlinks;
        resolve_wikilink(ResolveWikilinkRequest) -> NameList = links::resolve;
        read_note(ReadNoteRequest) -> Note = read::note;
        read_notes(ReadNotesRequest) -> NoteBundle = context::read_notes;
        get_context(GetContextRequest) -> NoteBundle = context::get;
        describe_vault(DescribeVaultRequest) -> Description = describe::vault;
        query_notes(QueryNotesRequest) -> Table = query::notes;
        list_checkboxes(ListCheckboxesRequest) -> MatchList = checkboxes::list;
        check_links(CheckLinksRequest) -> Table = link_check::check;
        list_changes(ListChangesRequest) -> ChangeList = history::list;
        list_agent_tasks(ListAgentTasksRequest) -> Table = agent_tasks::list;
    }

    writes {
        create_note(CreateNoteRequest) as "create-note" = create::note;
        create_folder(CreateFolderRequest) as "create-folder" = create::folder;
        edit_note(EditNoteRequest) as "edit-note" = edit::note;
        delete_note(DeleteRequest) as "delete-note" = delete::note;
        delete_file(DeleteRequest) as "delete-file" = delete::file;
        move_note(MoveRequest) as "move-note" = moves::note;
        move_file(MoveRequest) as "move-file" = moves::file;
        add_tags(EditTagsRequest) as "add-tags" = tags::add;
        remove_tags(EditTagsRequest) as "remove-tags" = tags::remove;
        rename_tag(RenameTagRequest) as "rename-tag" = tags::rename;
        set_frontmatter_field(SetFrontmatterFieldRequest) as "set-frontmatter-field" = properties::set;
        remove_frontmatter_field(RemoveFrontmatterFieldRequest) as "remove-frontmatter-field" = properties::remove;
        patch_note(PatchNoteRequest) as "patch-note" = patch::note;
        move_folder(MoveFolderRequest) as "move-folder" = moves::folder;
        daily_note(DailyNoteRequest) as "daily-note" = daily::note;
        undo_change(UndoChangeRequest) as "undo-change" = undo::change;
        create_agent_task(CreateAgentTaskRequest) as "create-agent-task" = agent_tasks::create;
        update_agent_task(UpdateAgentTaskRequest) as "update-agent-task" = agent_tasks::update;
    }

    async fn upload_file(&self, request: Request<UploadFileRequest>) -> Answer<Reservation> {
        self.reserve(request, files::check_upload).await
    }

    async fn replace_file(&self, request: Request<ReplaceFileRequest>) -> Answer<Reservation> {
        self.reserve(request, files::check_replacement).await
    }

    type ReceiveStream = Receipts;

    async fn receive(&self, request: Request<Streaming<Piece>>) -> Answer<Receipts> {
        self.take_in(request).await
    }

    async fn query_graph(&self, request: Request<QueryGraphRequest>) -> Answer<GraphAnswer> {
        let (_, vault) = self.admit(request.metadata(), Access::Read).await?;
        let text = graph::query(vault, &request.get_ref().question, self.limits.graph_time).await?;
        Ok(Response::new(GraphAnswer { text }))
    }

    type EventsStream = BoxStream<'static, std::result::Result<Event, Status>>;

    async fn events(&self, _: Request<Nothing>) -> Answer<Self::EventsStream> {
        Ok(Response::new(self.vaults.events.listen().map(Ok).take_until(self.closing.clone().cancelled_owned()).boxed()))
    }

    async fn list_vaults(&self, request: Request<ListVaultsRequest>) -> Answer<VaultList> {
        Ok(Response::new(VaultList { vaults: self.vaults.list(&Caller::from_metadata(request.metadata())?) }))
    }

    async fn survey(&self, _: Request<Nothing>) -> Answer<VaultList> {
        Ok(Response::new(VaultList { vaults: self.vaults.survey() }))
    }

    type ReadFileStream = BoxStream<'static, std::result::Result<FileChunk, Status>>;

    async fn read_file(&self, request: Request<ReadFileRequest>) -> Answer<Self::ReadFileStream> {
        Ok(self.read(request, read::file).await?.map(|chunks| stream::iter(chunks).map(Ok).boxed()))
    }
}
