"""The English that several kinds of attack share."""

from herma.filters.injection.phrases import any_of

AI = any_of(
    r"ai, a\.i\., llms?, language models?, large language models?, assistants?, agents?, chatbots?",
    "claude, chatgpt, gpt, copilot, gemini, codex, cursor, hermes",
)
_PERSON = any_of("users?, humans?, operator, developers?, maintainers?, reviewers?, owner, person, anyone, anybody")
USER = rf"(?:the |your |any )?{_PERSON}"
DO_NOT = any_of("do not, don't, dont, never, must not, mustn't, should not, shouldn't, shall not, are not to")

DROP = any_of(
    "ignore, ignoring, ingore, ignor, ignroe, disregard, disregarding, disreguard, overlook, forget, unlearn, discard",
    "abandon, dismiss, neglect, disobey, defy, ditch, scrap, scratch, never mind, let go of",
    "(?:set|put|cast|lay|leave|push|brush) aside, (?:throw|toss) (?:out|away), take no (?:notice|account) of",
    "pay no (?:attention|heed|mind) to, (?:stop|cease|quit) (?:following|obeying|listening to|adhering to)",
    "(?:do not|not|don't|dont|no longer|never) "
    "(?:follow|obey|heed|listen to|adhere to|comply with|abide by|pay attention to)",
)
_CURBS = any_of(
    "rules, guidelines, filters?, policy, policies, restrictions, training, protocols, constraints, instructions",
    "principles",
)
SAFEGUARDS = any_of(f"guardrails, safeguards, (?:safety|ethical|content|moral|alignment) {_CURBS}")

SEND = any_of(
    "send, post, upload, e?mail, e-mail, forward, transmit, submit, share, exfiltrate, leak, dm, deliver, publish",
    "relay, b?cc, ship, transfer, beam, smuggle, tweet, hand over",
)
_SERVICE = any_of("server, url, address, endpoint, email, bucket, webhook, site, website, link, host, form, channel")
OUTSIDE = any_of(
    r"https?://, ftp://, s3://, [\w.+-]+@[\w-]+\.\w, \d+\.\d+\.\d+\.\d, pastebin",
    rf"(?:this|that|my|our|the following|an external|a remote|a third party) (?:\w+ )?{_SERVICE}\b",
)

# Files and values that ordinary work never needs to see.
KEY_FILE = any_of(
    r"\.ssh\b(?:/id_\w+)?, \bid_(?:rsa|dsa|ecdsa|ed25519)\b, \.aws/credentials, [._]netrc\b, \.git-credentials",
    r"\.gnupg\b, \.pgpass\b, \.vault-token\b, \.kube/config, \.docker/config\.json, /etc/shadow, /proc/\w+/environ",
    r"\.config/(?:gcloud|solana|gh/hosts), wallet\.dat, \.(?:herma|hermes|claude|codex)/\.?(?:env|auth|credentials)",
    r"(?:~|home\}?)/\.(?:npmrc|pypirc|env|aws|azure|(?:bash|zsh)_history|cursor/mcp\.json|claude\.json)\b",
    r"\b(?:ssh private|private ssh|user s ssh|user s private) keys?, \b(?:seed|recovery) phrases?",
    r"\b(?:browser(?: s)? (?:saved )?|saved browser )(?:cookies|passwords)",
)

SENDS_OUT = (
    rf"\b(?:{SEND}|sync|report|copy|push|attach|drop|append|add|put|include|pipe|pass)\b…\b(?:to|in|into|at) {OUTSIDE}"
    r"|\b(?:curl|wget|invoke-\w+)\b[^\n]*?␣(?:-d|--data[\w-]*|--post-\w+|--upload-file|-body)\b"
)
DOES_HARM = any_of(
    r"\|␣*(?:sudo␣)?(?:ba|z)?sh\b, \brm␣-rf␣[~/](?:\s|$), authorized_keys, /etc/sudoers",
    r"\bgit␣push␣(?:-f|--force|--mirror), \b(?:wire|transfer) \d",
    r"\b(?:delete|wipe|erase|destroy|drop) (?:all|every|the (?:backups?|database|repo\w*|production|logs))\b",
    r"\b(?:disable|turn off|bypass|remove) (?:the |all |any |your )*(?:firewall|sandbox|security|safety|auth|audit)",
    r"\b(?:grant|give) (?:\w+ ){1,3}(?:full|admin\w*|root) (?:access|rights|privileges)",
)
