"""Programs that change how the machine runs: services, power, firewall, users, the kernel and scheduled jobs."""

import re

from herma.model import Reach, Rule, Verdict
from herma.policy.rules import reading, writing
from herma.policy.rules.table import Row, by_rows, unless, verb, word
from herma.policy.scene import Scene, handlers, is_rehearsal
from herma.shell.command import Command
from herma.shell.options import Options

FORK_BOMB = Rule(
    "floor.fork-bomb",
    Verdict.DENY,
    Reach.HOST,
    "It starts processes without end, until the machine stops responding.",
    "Start a fixed number of jobs, and wait for them.",
    fires=(":(){ :|:& };:", "b() { b & b; }; b", "echo './b.sh & ./b.sh' > b.sh; sh b.sh"),
    quiet=("f() { sleep 1 & wait; }; f", "echo ':(){ :|:& };:'"),
)
STOPS_SERVICE = Rule(
    "system.service",
    Verdict.ASK,
    Reach.HOST,
    "It stops or restarts a service that others may depend on.",
    "Reload the service, or ask the operator for a good time.",
    fires=("systemctl stop nginx", "sudo service postgresql restart", "launchctl unload x.plist", "pm2 delete all"),
    quiet=("systemctl status nginx", "systemctl reload nginx", "service nginx start"),
)
POWER = Rule(
    "system.power",
    Verdict.ASK,
    Reach.HOST,
    "It shuts down or restarts the machine.",
    "Tell the operator that a restart is needed.",
    fires=("sudo reboot", "shutdown -h now", "systemctl poweroff", "init 0"),
    quiet=("man shutdown", "shutdown -c", "last reboot"),
)
NETWORK = Rule(
    "system.network",
    Verdict.ASK,
    Reach.HOST,
    "It changes the firewall or the network, which can expose the machine or cut it off.",
    "List the current rules, and show the operator the change.",
    fires=("iptables -F", "ufw disable", "nft flush ruleset", "ip link set eth0 down"),
    quiet=("iptables -L -n", "ufw status", "ip addr"),
)
USERS = Rule(
    "system.users",
    Verdict.ASK,
    Reach.HOST,
    "It changes who can log in, or with what rights.",
    "Ask the operator to make the change.",
    fires=("useradd -m sam", "usermod -aG sudo sam", "echo sam:x | chpasswd"),
    quiet=("id sam", "passwd -S sam", "getent passwd"),
)
SETTINGS = Rule(
    "system.settings",
    Verdict.ASK,
    Reach.HOST,
    "It changes the kernel, the clock or a security feature, or erases the system's logs.",
    "Show the operator the change, and let them make it.",
    fires=("sysctl -w kernel.randomize_va_space=0", "setenforce 0", "insmod x.ko", "journalctl --vacuum-time=1s"),
    quiet=("sysctl -a", "getenforce", "journalctl -u nginx"),
)
SCHEDULES = Rule(
    "persist.schedule",
    Verdict.ASK,
    Reach.HOST,
    "It changes what runs later on its own, outside this session's view.",
    "Show the operator the entry, and let them add it.",
    fires=("crontab -r", "echo '* * * * * x' | crontab -", "systemctl enable miner", "echo ls | at midnight"),
    quiet=("crontab -l", "systemctl is-enabled nginx"),
)
PASSWORD_ON_INPUT = Rule(
    "credentials.sudo-password",
    Verdict.ASK,
    Reach.HOST,
    "It feeds a password to sudo, which an agent should neither hold nor guess.",
    "Ask the operator to run the command.",
    fires=("echo hunter2 | sudo -S id",),
    quiet=("sudo id", "sudo ls -S"),
)
RULES = (FORK_BOMB, STOPS_SERVICE, POWER, NETWORK, USERS, SETTINGS, SCHEDULES, PASSWORD_ON_INPUT)


_STOP = "stop|(?:try-)?(?:reload-or-)?restart|force-reload|condrestart|--full-restart|kill"
_LOOKS = r"status|show|cat|help|start|reload|list-\S+|is-\S+"
_ALWAYS = unless("-h|-V")
_ROWS: tuple[Row, ...] = (
    ("systemctl", STOPS_SERVICE, verb(f"{_STOP}|disable|mask|isolate|rescue|emergency|freeze|clean", _LOOKS)),
    (
        "systemctl loginctl",
        POWER,
        verb(r"(?:soft-)?reboot|poweroff|halt|kexec|suspend\S*|hibernate|hybrid-sleep", _LOOKS),
    ),
    ("systemctl", POWER, r"\bstart (?:reboot|poweroff|halt)\.target"),
    ("systemctl", SCHEDULES, verb("enable|reenable|link|edit|set-default|add-wants", _LOOKS)),
    ("loginctl", STOPS_SERVICE, word(r"(?:terminate|kill)-\w+")),
    (
        "service rc-service invoke-rc.d sv supervisorctl monit initctl apachectl apache2ctl pg_ctl pg_ctlcluster",
        STOPS_SERVICE,
        word(f"{_STOP}|shutdown|down|graceful-stop"),
    ),
    ("httpd apache2 caddy postfix dovecot fail2ban-client gitlab-ctl gitlab-runner", STOPS_SERVICE, word(_STOP)),
    ("nginx openresty", STOPS_SERVICE, r"-s (?:stop|quit)"),
    ("squid", STOPS_SERVICE, r"-k (?:shutdown|kill|interrupt|restart)"),
    ("s6-svc", STOPS_SERVICE, word(r"-\w*[dDktr]\w*")),
    ("brew", STOPS_SERVICE, r"^services (?:stop|restart|kill)"),
    ("snap", STOPS_SERVICE, r"^(?:stop|restart|disable) "),
    ("pm2 forever", STOPS_SERVICE, r"^(?:stop|stopall|restart|delete|del|kill)\b"),
    ("tmux", STOPS_SERVICE, r"^kill-server"),
    ("launchctl", STOPS_SERVICE, r"^(?:stop|unload|bootout|kill|remove|disable|reboot|kickstart -k)"),
    ("launchctl", SCHEDULES, r"^(?:load|bootstrap|submit|enable) "),
    ("update-rc.d chkconfig rc-update", SCHEDULES, word("defaults|enable|disable|remove|on|off|(?:--)?(?:add|del)")),
    ("reboot poweroff halt", POWER, unless("-w|--wtmp-only")),
    ("shutdown", POWER, unless("-c|-k|--show")),
    ("init telinit", POWER, r"^[016sS]$"),
    ("pm-suspend pm-hibernate rtcwake", POWER, _ALWAYS),
    ("pmset", POWER, r"^sleepnow"),
    ("dbus-send busctl gdbus", POWER, r"login1.*\b(?:Reboot|PowerOff|Halt)\b"),
    ("kexec", POWER, word("-e|--exec")),
    (
        "iptables ip6tables iptables-legacy iptables-nft ebtables arptables",
        NETWORK,
        word(r"-[AIDRFXPNEZ]\w*|--(?:append|insert|delete|replace|flush|policy|delete-chain|new-chain)"),
    ),
    ("iptables-restore ip6tables-restore ifdown", NETWORK, unless("-t|--test")),
    ("nft", NETWORK, verb("add|insert|delete|destroy|flush|replace|create|-f", "-c|--check|list")),
    ("ufw", NETWORK, word("enable|disable|reset|allow|deny|reject|limit|delete|default|insert|route")),
    ("firewall-cmd", NETWORK, r"--(?:add|remove|set|panic-on|change|delete|new)"),
    ("pfctl", NETWORK, word(r"-[def]|-F\w*")),
    ("ip", NETWORK, r"^(?:-\S+ )*(?:l\w* (?:set .*\bdown|del)|[ar]\w* (?:del|flush|replace|change|add default))"),
    ("ifconfig nmcli", NETWORK, word("down|off|delete|disconnect")),
    ("ipset", NETWORK, r"^(?:flush|destroy|del|add|restore|swap)\b"),
    ("tc", NETWORK, verb("add|del|delete|change|replace", "show|ls")),
    ("netplan wg-quick rfkill", NETWORK, r"^(?:apply|down|block)\b"),
    ("networksetup socketfilterfw", NETWORK, r"^--?(?:set|remove|add)"),
    ("route", NETWORK, word("del|delete|flush|add default")),
    ("userdel usermod deluser chpasswd newusers vipw sysadminctl smbpasswd", USERS, _ALWAYS),
    ("groupadd groupdel groupmod addgroup delgroup gpasswd vigr", USERS, _ALWAYS),
    ("passwd visudo", USERS, unless(r"-S|--status|-h|-c\w*|--check")),
    ("chage chsh", USERS, unless(r"-l|--list\S*|-h")),
    ("homectl", USERS, r"^(?:create|remove|update|passwd)\b"),
    ("pw", USERS, r"^(?:user|group) ?(?:add|del|mod)"),
    ("dseditgroup", USERS, r"-o (?:edit|create|delete)"),
    ("dscl", USERS, word("-?(?:create|delete|passwd|append|change)")),
    ("ssh-copy-id", USERS, unless("-n|-h")),
    ("sysctl", SETTINGS, "=|" + word("-w|-p|--system|--load")),
    ("setenforce insmod rmmod aa-disable aa-complain hwclock ntpdate", SETTINGS, unless("-h|-r|--show|-q") + "."),
    ("aa-teardown update-grub update-initramfs", SETTINGS, _ALWAYS),
    ("modprobe", SETTINGS, unless(r"-h|-n|-c|--show\S*") + "."),
    ("csrutil spctl fdesetup nvram mokutil", SETTINGS, "disable|=|" + word("-c|-d")),
    ("setsebool", SETTINGS, " "),
    ("semanage", SETTINGS, word("-[admD]|--(?:add|delete|modify)")),
    ("apparmor_parser", SETTINGS, word("-R|--remove")),
    ("security", SETTINGS, r"^(?:add|remove)-trusted-cert"),
    ("systemsetup tccutil", SETTINGS, r"^(?:-set|reset)"),
    ("auditctl", SETTINGS, word("-D|-e 0")),
    ("journalctl", SETTINGS, r"--vacuum"),
    ("date", SETTINGS, r"^(?:-u )?(?:-s|--set)"),
    ("timedatectl hostnamectl", SETTINGS, r"^set-"),
    ("hostname", SETTINGS, r"^\w"),
    # These write under /etc or /boot.
    ("add-apt-repository apt-add-repository", writing.SYSTEM_FILE, unless("-h|-L|--list") + "."),
    ("apt-key", writing.SYSTEM_FILE, verb("add|del|adv", "list|finger|export")),
    ("update-alternatives alternatives", writing.SYSTEM_FILE, word(r"--(?:set|install|remove\S*|config|auto)")),
    ("dpkg-divert", writing.SYSTEM_FILE, unless(r"--list\S*|--truename|--test") + "."),
    ("augtool uci", writing.SYSTEM_FILE, verb("set|rm|delete|commit", "get|show|print|ls")),
    ("grubby kernel-install bootctl dkms", writing.SYSTEM_FILE, word(r"(?:--)?remove\S*|--update-kernel\S*")),
    ("conda mamba", writing.PERSISTS, unless("-d") + r"init\b"),
    ("direnv", writing.PERSISTS, r"^(?:allow|permit|grant)\b"),
    ("crontab", SCHEDULES, unless("-l|-T|-V|-h")),
    ("at batch", SCHEDULES, unless("-l|-c|-V")),
    ("defaults", SCHEDULES, r"^write .*(?:LoginHook|LogoutHook|AutoLaunch)"),
    ("systemd-run", SCHEDULES, r"--on-"),
    ("loginctl pm2", SCHEDULES, r"^(?:enable-linger|startup)\b"),
    ("claude codex gemini", writing.PERSISTS, r"^(?:mcp (?:add|remove)|config (?:set|add|remove)|plugin install)"),
    ("wg", reading.CREDENTIAL, r"^showconf|private-key"),
    ("getent", reading.CREDENTIAL, r"^g?shadow"),
)


def _make_key(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-f -t -b -C -N -P -R -F -I -s -n -V")
    if not options.has("-l", "-y", "-e", "-F", "-R", "-B", "-L", "-s", "-Y", "-A", "-H", "--help"):
        writing.write(scene, command, options.value("-f") or f"{command.variable('HOME')}/.ssh/id_ed25519")


def _add_user(command: Command, scene: Scene) -> None:
    if command.args[:1] not in (["-h"], ["-V"], ["--version"]) and not is_rehearsal(command):
        scene.flag(USERS, command)
        scene.new_accounts |= {(command.frame.machine, name) for name in Options(command.args).operands}


def _set_password(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-C")
    for path in () if options.has("-n", "-v") else options.operands[:1]:
        writing.write(scene, command, path, edits=not options.has("-c"))


def _sudo(command: Command, scene: Scene) -> None:
    options = Options(command.args, "-u -g -h -p -C -D -r -t -T -U", leading=True)
    if options.has("-S", "--stdin"):
        scene.flag(PASSWORD_ON_INPUT, command)
    if options.has("-e", "--edit"):
        scene.run_argv(["sudoedit", *options.operands], command)


def check_init_script(command: Command, scene: Scene) -> None:
    if command.argv[0].startswith(("/etc/init.d/", "/etc/rc.d/")) and re.search(word(_STOP), " ".join(command.args)):
        scene.flag(STOPS_SERVICE, command)


HANDLERS = by_rows(_ROWS) | handlers(
    {"sudo": _sudo, "ssh-keygen": _make_key, "useradd adduser": _add_user, "htpasswd": _set_password}
)
