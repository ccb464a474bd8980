"""Finds the columns of a table by their usual headers, or by `--columns`."""

import functools
import re
from collections.abc import Mapping, Sequence

from polar_tf.errors import InputError

# Headers as `normalize_header` returns them, in tiers. The first tier with a match decides.
_HEADER_TIERS = {
    "post_id": ["postid", "tweetid statusid commentid messageid", "idstr", "id"],
    "account_id": [
        "accountid userid authorid useridstr authoridstr twitterid followerid "
        "account user author follower",
        "user.idstr",
        "user.id author.id account.id author.did",
    ],
    "own_id": ["idstr", "id ids did followers"],  # in a table of accounts
    "sender_id": ["authorchannelid authorchannelid.value postownerid senderid fromid speakerid"],
    "handle": [
        "handle userhandle authorhandle twitterhandle",
        "screenname userscreenname user.screenname",
        "username user.username author.username author.handle",
        "authorusername accountusername userusername",
        "user author account",
    ],
    "sender": ["speaker", "authorname"],
    "created_at": [
        "createdat",
        "timestamputc createdutc unixtimestamp",
        "dateunixtime",
        "timestamp",
        "datetime tweettime postedat publishedat createdtime created",
        "createtime creationtime postcreated publishdate takenat",
        "date",
        "time",
        "dateutc datecreated createddate creationdate dateposted postdate published",
    ],
    "clock": ["time"],
    "zone": ["timezone tz"],
    "long_text": ["notetweet.text", "extendedtweet.fulltext", "fulltext"],
    "text": [
        "text",
        "tweettext posttext rawcontent",
        "tweet body content message post comment",
        "textoriginal",
        "messagetext commenttext textdisplay caption",
    ],
    "title": ["title", "spoilertext"],
    "selftext": ["selftext"],
    "lang": ["lang", "language", "tweetlanguage", "languageguess languagecode langcode langs"],
    "images": ["images", "image imagepath imagefile pictures picture"],
    "media": ["mediafiles", "attachments.media"],
    "group": ["group", "label party"],
    "is_repost": [
        "isrepost",
        "isretweet",
        "referencedtweets.retweeted.id retweetedid retweetedstatus.id retweetedstatusid "
        "retweetedstatusidstr retweetstatusid retweetid retweetedtweet.id retweetedstatus "
        "retweetedtweet retweetedstatus.idstr",
    ],
    # These mark reposts too, but their absence of a value does not overrule "RT @".
    "forward": [
        "isforward isforwarded forwardedfrom forwardedfromid fwdfrom authorforwardedfromid "
        "authorforwardedfromname authorforwardedfromusername timestampforwardedfrom isreblog "
        "reblog.id crosspostparent sharedpostid retweeteduser retweeteduserid"
    ],
    "flag_or_count": ["retweet repost reblog forwarded"],
    "post_type": ["type tweettype posttype sourcetweettype referencedtweets referencedtweets.type"],
    "is_reply": [
        "isreply",
        "referencedtweets.repliedto.id inreplytostatusidstr inreplytostatusid replytostatusid "
        "inreplytotweetid totweetid inreplytoid inreplytouserid replytosid",
        "replyto replytomsgid replytomessageid",
    ],
    "is_private": ["protected user.protected userprotected author.protected authorprotected"],
    "edit_of": ["edithistorytweetids"],
    "fold": ["fold"],
    "person_id": ["personid"],
    "profile_image": ["profileimage"],
}
_TIERS = {role: [set(x.split()) for x in tiers] for role, tiers in _HEADER_TIERS.items()}
_KNOWN = {name for tiers in _TIERS.values() for tier in tiers for name in tier}


class ColumnFinder:
    """Finds the column of each role, and records which of the user's headers were found.

    Attributes:
        post_columns: The names of `--post_columns`, by internal names that no other column has.
        account_roles: The roles whose header of `--columns` is in the accounts table.
    """

    def __init__(self, mapping: Mapping[str, str], post_columns: Sequence[str] = ()) -> None:
        self.post_columns = {f"#user.{name}": name for name in post_columns}
        self._mapping = {**mapping, **self.post_columns}
        self._reserved = {normalize_header(header): role for role, header in mapping.items()}
        self._known = _KNOWN | set(map(normalize_header, self._mapping.values()))
        self._unused = set(self._mapping)
        self.account_roles: set[str] = set()

    def is_known(self, header: str) -> bool:
        return normalize_header(header) in self._known

    def find_mapped(self, role: str, headers: Sequence[str]) -> list[str]:
        """Returns those of `headers` that the user named for `role`."""
        key = role in self._mapping and normalize_header(self._mapping[role])
        matches = [header for header in headers if normalize_header(header) == key]
        self._unused -= {role} if matches else set()
        return matches

    def find_tiers(self, role: str, headers: Sequence[str]) -> list[list[str]]:
        """Returns the headers that can have `role`, in tiers from the best to the worst."""
        if matches := self.find_mapped(role, headers):
            return [matches]
        keys = {
            x: key for x in headers if self._reserved.get(key := normalize_header(x), role) == role
        }
        tiers = []
        for tier in _TIERS[role]:
            present = tier.intersection(keys.values())
            # `user` beside `user_id` is the same account's name, and `user_id_str` its exact id.
            present -= {key for key in present if present & {key + "id", key + "str"}}
            tiers += [[header for header, key in keys.items() if key in present]] if present else []
        return tiers

    def find(self, role: str, headers: Sequence[str], table_name: str) -> str | None:
        """Returns the header for `role`. Raises if two are equally likely."""
        matches = next(iter(self.find_tiers(role, headers)), [])
        if len(matches) > 1 and role not in ("handle", "media", "zone", "sender_id"):
            raise InputError(
                f"{table_name}: the columns {' and '.join(x.strip() for x in matches)} could each "
                f"be {role}. Choose with --columns={role}={matches[0]}, or remove one."
            )
        return matches[0] if matches else None

    def check_all_used(self) -> None:
        """Raises for a header that no table had: the usual column would be read in its place."""
        for role in sorted(self._unused):
            flag = "post_columns" if role in self.post_columns else f"columns={role}"
            raise InputError(
                f"--{flag}={self._mapping[role]} was not used: no table or record has such a "
                "column. Check its spelling; in JSON, give the whole path, such as user.location."
            )


def describe_missing_column(role: str, headers: Sequence[str], table_name: str) -> str:
    found = ", ".join(headers[:30]) or "none"
    if all(re.fullmatch(r"column \d+", header) for header in headers):
        found = "none with a known name"
    return (
        f"{table_name} has no {role} column (found: {found}). "
        f"Name the column {role}, or say which it is with --columns={role}=HEADER."
    )


@functools.lru_cache(maxsize=4096)
def normalize_header(header: str) -> str:
    """Removes letter case, spaces, hyphens and underscores. Apify's CSV has / in its paths."""
    return re.sub(r"[\s\-\ufeff]|(?<=.)_|_(?=.)", "", header.casefold()).replace("/", ".")
