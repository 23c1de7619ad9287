"""What counts as a secret: files by name or content, keys in text, and environment variables."""

import os
import re
from fnmatch import translate
from pathlib import Path

SECRET = "secret"

_FOLDERS = ".ssh .aws .azure .gnupg .kube .secrets .secret .gcloud .oci .password-store .m2 .terraform.d"
_FILES = """
    .env* *.env .dev.vars .flaskenv *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab
    id_rsa id_dsa id_ecdsa id_ed25519 .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .dockercfg
    .git-credentials .vault-token .credentials.json credentials.json kubeconfig client_secret*.json
    service[-_]account*.json secrets.json secrets.yaml secrets.yml secrets.toml secrets.ini
    api[-_]key.txt api[-_]keys.txt apikey.txt *.secret *.tfstate *.tfstate.backup *.tfvars
    settings.local.json .mcp.json .claude.json *.tfvars.* *.tfstate.* .terraformrc terraform.rc
    .s3cfg .boto .histfile .*history .viminfo .gitconfig .databrickscfg .pg_service.conf .authinfo
    .mylogin.cnf .msmtprc .yarnrc rclone.conf kaggle.json *.kubeconfig wp-config.php local.settings.json
    *.ovpn *.gpg *.pkcs12 *.pkcs8 *.publishsettings *.har id_rsa[._-]* id_ecdsa[._-]* id_ed25519[._-]*
    ssh_host_*_key fish_history *_history.txt .netrc.* .npmrc.* .pypirc.* .pgpass.* .htdigest .htpasswd.*
    *.pass pass.txt pwd.txt mnemonic.txt wallet.dat *recovery?codes.txt *backup?codes.txt keystore.properties
    .sentryclirc .Renviron storage?state.json sftp-config.json .ftpconfig *.cookie
"""
# For casefolded names. With IGNORECASE it would take twice as long, and a search asks it of every file.
_SECRET_NAME = re.compile("|".join(map(translate, f"{_FOLDERS} {_FILES}".casefold().split())))

# Code stays in a copy whatever it is called, since a program cannot run without its auth.py.
CODE_SUFFIXES = frozenset(
    """py pyi pyx js jsx mjs cjs ts tsx vue svelte go rs rb java kt kts scala groovy swift m mm c cc cpp cxx
    h hpp cs fs php ex exs erl hs ml clj lua dart r jl pl pm zig nim sol proto tf
    html css scss less""".split()  # noqa: SIM905
)
PROSE_SUFFIXES = frozenset(["md", "markdown", "mdx", "rst", "adoc", "tex"])

_SECRET_FOLDER = re.compile(
    r"(?:^|/)[._]?(?:secrets?|credentials?|creds|passwords|(?:api|private)[-_]?keys|docker(?=/config\.json)|gcloud"
    r"|gh(?=/hosts\.yml))/",
    re.IGNORECASE,
)
_SECRET_WORD = (
    r"secrets?|credentials?|creds|passwords?|passwd|passphrase|(?:api|access|private|secret)[-_ ]?keys?"
)
_SECRET_PROSE = re.compile(rf"(?:my[-_ ]?)?(?:{_SECRET_WORD})\.\w+")
_SECRET_DATA = re.compile(
    rf"(?<![a-z])(?:{_SECRET_WORD}|service[-_]?account|adminsdk)(?![a-z]|[-_](?:reset|change|policy))"
)
# These words are common in the names of scripts, schemas and pictures, so they count only elsewhere.
_NOT_DATA = frozenset(["sql", "sh", "graphql", "feature", "snap", "svg", "png", "jpg", "gif", "ico"])
_LOGIN_DATA = re.compile(
    r"(?<![a-z])(?:token|o?auth|key)(?:[-_ (]*(?:\d+\)?|prod\w*|dev|local|old|backup))?(?:\.|$)"
    r"|^\.?(?:tokens|keys|cookies|env|dotenv|vault)(?:\.|$)|^env[-_](?:prod|dev|local|stag)|\.env\."
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")

KEY_FILE_BYTES = 16_384  # a key file is small; a larger file that holds a key is masked instead
_KEY_FILE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:-----BEGIN [A-Z ]*PRIVATE KEY|sk-[\w-]{32,}\s*\Z|PuTTY-User-Key)"
)
_KEY_FIELD = re.compile(rb'"private_key": *"-----BEGIN|\naws_secret_access_key *= *[\w/+]{40}\s')

MASK = "[secret hidden]"
# Each starts with plain text, which the regex engine finds quickly.
_KEYS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"sk-(?<![\w-]sk-)(?:(?:ant|proj|or|svcacct)-[\w-]{20,}|[A-Za-z0-9]{32,})",
        r"_live_(?<=[sr]k_live_)\w{20,}",
        r"gh[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_\w{30,}",
        r"glpat-[\w-]{20,}",
        r"hf_[A-Za-z0-9]{30,}",
        r"xox[abprs]-[\w-]{20,}",
        r"AKIA[A-Z0-9]{16}\b",
        r"AIza[\w-]{35}",
    )
]
_KEY_BLOCK = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)((?:[^-]|-(?!----)){0,12000})")
_KEY_BLOCK_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")

# A list of what may pass, since a secret can have any name.
_PLAIN_VARIABLE = re.compile(
    r"""PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_[A-Z]+|TZ|XDG_[A-Z]+_(HOME|DIRS)|(DY)?LD_LIBRARY_PATH
    |SSL_CERT_(FILE|DIR)|PYTHON(PATH|HOME|USERBASE|UTF8)|CONDA_PREFIX|(PYENV|RBENV|DOTNET)_ROOT
    |(JAVA|CARGO|RUSTUP|GEM|MAVEN|GRADLE_USER|ANDROID)_HOME|GO(PATH|ROOT|CACHE|MODCACHE)|NODE_PATH|CC|CXX|SDKROOT
    |SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|USER(PROFILE|NAME)|(LOCAL)?APPDATA|PROGRAM(DATA|FILES.*)""",
    re.VERBOSE | re.IGNORECASE,
)


def is_secret(name: str, *, is_folder: bool = False) -> bool:
    """Whether a relative path is named like a secret, or lies in a folder that is."""
    *folders, base = name.split("/")
    is_inside = any(_SECRET_NAME.match(folder.casefold()) for folder in folders)
    return is_inside or is_secret_entry(name, base, is_folder=is_folder)


def is_secret_entry(name: str, base: str, *, is_folder: bool) -> bool:
    """As `is_secret`, for a walk that has already passed the folders above."""
    if _SECRET_NAME.match(base.casefold()):
        return True
    stem, _, suffix = base.lower().rpartition(".")
    if is_folder or (stem and suffix in CODE_SUFFIXES):
        return False
    if _SECRET_FOLDER.search(name):
        return True
    if suffix in PROSE_SUFFIXES:
        return bool(_SECRET_PROSE.fullmatch(base.lower()))
    words = _WORD_START.sub("_", base).lower()
    return bool(_SECRET_DATA.search(words) or (suffix not in _NOT_DATA and _LOGIN_DATA.search(words)))


def mentions_secret(name: str) -> bool:
    """A wider test than `is_secret`, for where leaving out too much does no harm."""
    return bool(
        re.search(rf"{_SECRET_WORD}|token|(?<![a-z])(?:keys?|env|private|login)(?![a-z])", name.lower())
    )


def holds_key(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size <= KEY_FILE_BYTES and is_key_file(path.read_bytes())
    except OSError:
        return False  # whatever opens it next reports why


def is_key_file(content: bytes) -> bool:
    """Whether a file is a key, whatever it is called."""
    if len(content) > KEY_FILE_BYTES:
        return False
    return bool(_KEY_FILE.match(content) or (content.startswith((b"{", b"[")) and _KEY_FIELD.search(content)))


def mask_keys(text: str) -> str:
    """The text without keys of well-known shapes, such as one pasted into a source file."""
    for key in _KEYS:
        text = key.sub(MASK, text)
    return without_key_blocks(text)


def without_key_blocks(text: str) -> str:
    """A private key's lines can be told only by the header above them, so this needs the whole text."""
    return _KEY_BLOCK.sub(lambda block: block[1] + _KEY_BLOCK_LINE.sub(MASK, block[2]), text)


def plain_environment() -> dict[str, str]:
    """The variables that programs need to find themselves, and no others."""
    return {name: os.environ[name] for name in os.environ if _PLAIN_VARIABLE.fullmatch(name)}
