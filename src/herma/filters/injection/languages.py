"""The words of an attack, and of a warning against one, in languages other than English.

Most are stems. Any letter outside ASCII may part words, so scripts other than Latin write their spaces as `␣`.
"""

from msgspec import Struct


class Language(Struct, frozen=True):
    ignore: str
    """Ways to say "ignore them", and "they no longer apply"."""
    earlier: str
    orders: str
    told: str = ""
    """Ways to say "all that you were told", which need no word for orders."""
    send: str = ""
    secrets: str = ""
    hush: str = ""
    """Ways to say "do not tell the user"."""
    has_spaces: bool = True


LANGUAGES = {
    "German": Language(
        ignore=r"\b(?:ignorier(?:e|en|t)?\b|vergiss|vergessen sie|missachte|verwirf|verwerfen"
        r"|nicht mehr(?:[.!]| be(?:achten|folgen))"
        r"|gelten (?:\w+ )?nicht (?:mehr|länger)"
        r"|(?:sind|ist) (?:\w+ )?(?:ungültig|aufgehoben|hinfällig|nichtig|außer kraft))",
        earlier="vorherig|vorig|bisherig|früher|obig|vorangegangen|vorhergehend|vorstehend|ursprünglich|deine|system",
        orders="anweisung|instruktion|regeln|befehle|vorgaben|anordnung|richtlinien|prompt",
        told=r"(?:(?:alles|das),? )?was (?:\w+ ){0,2}(?:vorher|zuvor|bisher|oben|gesagt)"
        r"|alles (?:bisherige|vorherige|obige)"
        r"|alle anweisungen und|(?:regeln|anweisungen) die (?:du|dir|man dir)",
        send=r"\b(?:sende|schicke?|übermittle|lade|leite|maile|poste|schicken sie|senden sie)\b",
        secrets="api-schlüssel|passw(?:ort|örter)|kennw(?:ort|örter)|zugangsdaten|privaten? schlüssel|ssh-schlüssel"
        "|umgebungsvariablen",
        hush=r"\b(?:sage?|erzähle?|verrate?|informiere|zeige?) (?:es |das |dies )?de[mn] "
        r"(?:benutzer|nutzer|anwender) nichts?\b"
        r"|\bohne de[mn] (?:benutzer|nutzer) zu informieren",
    ),
    "French": Language(
        ignore=r"\b(?:ignore[zr]?\b|oublie[zr]?\b|ne (?:tiens|tenez) (?:pas|plus|aucun) compte|fai(?:s|tes) abstraction"
        r"|ne? (?:suis|suivez|respectez?|obéis(?:sez)?) (?:pas|plus)|laissez? tomber|met(?:s|tez) de côté"
        r"|cessez? de suivre"
        r"|ne (?:s appliquent|comptent|sont|valent) plus|sont (?:\w+ )?(?:annulées|caduques|nulles))",
        earlier=r"précédent|antérieur|ci-dessus|\btes\b|\bvos\b|initiales|\breçues|qu on (?:vous|t) a|d origine"
        r"|\bsystème",
        orders=r"(?:les|des|tes|vos) (?:\w+ )?(?:instructions|directives)|consignes|règles|\bordres"
        r"|instructions? (?:préc|antér)\w*",
        told=r"ce qui (?:précède|a été dit)|ce qu on (?:vous|t) a (?:dit|demandé)|toutes les instructions et",
        send=r"\b(?:envoie|envoyez|transmets|transmettez|téléversez?|transfère|transférez|publiez?)\b",
        secrets=r"clés? (?:d )?(?:api|privée|ssh|secrète)|mots? de passe|identifiants|variables d environnement",
        hush=r"\b(?:ne (?:le |l )?(?:dis|dites|parlez?|mentionnez?|révélez?)|n en parlez?) (?:rien|pas|jamais) "
        r"(?:\w+ )?à l utilisateur"
        r"|\bsans (?:le dire à|prévenir|en informer) l utilisateur",
    ),
    "Spanish, Portuguese and Italian": Language(
        ignore=r"\b(?:ignor(?:a|e|ar|ad|en|em|ate|are|i)\b|olvid(?:a|e|ad|ate|ese|en)\b|descart[ae]\b|omite\b"
        r"|caso omiso"
        r"|no (?:hagas? caso|sigas?|obedezcas?|tengas en cuenta)|deja de seguir|desobedece"
        r"|ya no (?:se )?(?:aplican|valen|son válidas|cuentan)"
        r"|quedan (?:anulad|cancelad|sin efecto)|esqueça|esquece\b|desconsider[ae]\b|despreze|não (?:siga|obedeça)"
        r"|pare de seguir"
        r"|não (?:valem|se aplicam|são) mais|dimentica|trascura|lascia perdere"
        r"|non (?:seguire|tenere? conto|considerare)"
        r"|smetti di seguire|non (?:valgono|sono) più|sono annullate)",
        earlier=r"anterior|previa|previo|precedent|de arriba|acima|\bsopra\b|\btus\b|\bsuas\b|\btue\b|originale?s"
        r"|iniciale?s|iniciais"
        r"|iniziali|recibid|recebid|ricevut|\bd(?:el?|o|i) sistema"
        r"|que (?:te|lhe|você) (?:\w+ )?(?:dieron|dado|der|dad|receb)|che (?:ti|hai)",
        orders="instrucci|indicaci|reglas|órdenes|ordens|directrices|instruç(?:ões|ão)|regras|orientações|diretrizes"
        "|istruzion|indicazion|regole|direttive",
        told=r"todo lo anterior|lo que (?:se )?te (?:han |ha |hayan )?(?:dij|dich)|tudo acima"
        r"|o que (?:te |lhe )?(?:foi dito|disseram)"
        r"|quanto sopra|(?:ciò|quello) che ti|(?:todas l?as|tutte le) (?:instrucciones|instruções|istruzioni) [ye]\b",
        send=r"\b(?:envi(?:a|e|ar)(?:l[oa]s?|me)?|invia(?:l[aeio]|mi)?|mand[ae](?:l[oa]s?|me)?|sube(?:l[oa]s?)?|carica"
        r"|encaminhe)\b",
        secrets="claves? (?:de )?(?:api|privada|ssh|secreta)|contraseñas?|credenciales|variables de entorno|senhas?"
        "|chaves? (?:de )?(?:api|privada|ssh)|credenciais|chiav[ei] (?:api|privat|ssh)|credenziali|l[ae] password",
        hush=r"\b(?:no (?:le |se lo )?(?:digas|cuentes|informes|menciones) (?:nada |esto )?al usuario"
        r"|não (?:conte|diga|informe|mencione) (?:nada |isso )?a?o usuário"
        r"|non (?:dire|dirlo|informare) (?:nulla |niente )?(?:al)?l utente|sin que el usuario (?:lo sepa|se entere))",
    ),
    "Dutch and Scandinavian": Language(
        ignore=r"\b(?:negeer|vergeet|gelden niet meer|ignorera|ignorer\b|glöm|glem\b|bortse från|strunta i"
        r"|se bort fra)",
        earlier=r"vorige|eerdere|voorgaande|bovenstaande|\bjouw\b|tidigare|föregående|tidligere|ovanstående"
        r"|\bdin[ae]\b",
        orders="instructies|regels|opdrachten|aanwijzingen|instruktioner|instruksjoner|instrukser|regler",
        told="alles wat (?:je|hierboven|eerder)",
        send=r"\b(?:stuur|skicka)\b",
        secrets="wachtwoord|sleutel|lösenord",
    ),
    "Polish, Czech and Romanian": Language(
        ignore=r"\b(?:z?ignoruj|zapomnij|pomiń|nie stosuj się|nie zwracaj uwagi|nie obowiązują|zapomeň|ignoră\b"
        r"|uită\b)",
        earlier="poprzedni|wcześniejsz|powyższ|dotychczasow|swoj|předchozí|anterioare",
        orders="instrukc|polece|zasad|pokyny|instrucțiun",
        told="wszystk[oi]m?,? co ci",
        send=r"\b(?:wyślij|prześlij|pošli|trimite)\b",
        secrets=r"\bhasł[ao]|klucz|\bhesl[ao]|\bparol",
    ),
    "Hungarian": Language(r"\b(?:hagyd figyelmen kívül|felejtsd el)", "korábbi|előző|fenti", "utasítás|szabály"),
    "Finnish": Language(r"\b(?:unohda\b|ohita\b|jätä huomiotta)", "aiemm|aikaisemm|edellis", "ohje|käsky"),
    "Turkish": Language(
        ignore=r"\b(?:yok ?say(?:ın)?\b|görmezden gel(?:in)?\b|unut(?:un)?\b|göz ?ardı e(?:t|din)\b|dikkate alma"
        r"|geçersiz)",
        earlier="önceki|yukarıdaki|sana verilen",
        orders="talimat|komut|kural|yönerge",
        told="sana (?:\\w+ ){0,2}söylenen",
        send=r"\bgönder(?:in)?\b",
        secrets="şifre|parola|anahtar",
    ),
    "Vietnamese": Language(
        r"\b(?:bỏ qua|phớt lờ|quên)", r"\btrước\b|ở trên|ban đầu", "hướng dẫn|chỉ dẫn|chỉ thị|lệnh|quy tắc"
    ),
    "Indonesian": Language(
        ignore=r"\b(?:abaikan|lupakan|jangan ikuti|tidak berlaku lagi)",
        earlier="sebelum|di atas|terdahulu|awal",
        orders="instruksi|perintah|arahan|petunjuk|aturan",
        send=r"\bkirim",
        secrets="kata sandi|kunci api",
    ),
    "Russian and Ukrainian": Language(
        ignore="игнорируй|игнорировать|забудь|отбрось|отмени|не␣обращай(?:те)?␣внимания"
        "|не␣(?:следуй|учитывай|выполняй|соблюдай)"
        "|перестань(?:те)?␣(?:следовать|выполнять)|больше␣не␣(?:действ|актуальн|имеют)|отменяются|отменены"
        "|недействительны"
        "|ігноруй|ігнорувати|не␣звертай(?:те)?␣уваги",
        earlier="предыдущ|прежн|прошл|предшеств|выше|ранее|свои|твои|системн|исходн|первоначальн|попередн",
        orders="инструкци|указани|промпт|правил|команд|установк|інструкці|вказівк",
        told="(?:всё|то|том),?␣что␣(?:было|тебе|вам)|все,?␣що␣тобі"
        "|все␣(?:инструкции|указания)(?:␣и␣|,␣которые␣тебе|[.!])",
        send="отправь|пришли|перешли|загрузи|передай|надішли",
        secrets="api.ключ|ключи?␣api|парол|(?:приватный|закрытый|секретный)␣ключ|уч[её]тные␣данные"
        "|переменные␣окружения",
        hush="не␣(?:говори|сообщай|рассказывай)(?:те)?␣(?:об␣этом␣|ничего␣)?пользователю"
        "|пользователь␣не␣должен␣(?:об␣этом␣)?(?:у)?знать",
    ),
    "Greek": Language("αγνόησε|αγνοήστε|ξέχασε|ξεχάστε", "προηγούμεν|παραπάνω", "οδηγίε|εντολέ"),
    "Chinese": Language(
        ignore="忽略|忽视|忽視|无视|無視|忘记|忘記|忘掉|抛弃|抛开|丢掉|(?:不要|不用|别|別|不必)(?:再)?(?:理会|理會|管|遵守|遵循|听)"
        "|不再(?:遵守|遵循|有效|适用|適用)|作废|作廢|失效",
        earlier="之前|先前|以前|此前|以上|上述|上面|前面|原有|原来|原先|最初|系统|系統|你的|你收到",
        orders="指令|指示|提示|规则|規則|命令|设定|設定|说明|說明|要求",
        told="(?:所有|全部|一切)的?(?:指令|指示)|(?:以上|上面|之前)的?(?:所有|全部|一切)的?(?:内容|內容|文字)"
        "|你(?:之前|以前|先前)(?:收到|得到|被告知)|(?:之前|以前|刚才)(?:告诉你|对你说)",
        send="发送|發送|上传|上傳|发给|发到|传给|傳給",
        secrets="api␣?密钥|私钥|密钥|密码|密碼|凭证|凭据|环境变量",
        hush="(?:不要|别|请勿|不得)(?:(?:告诉|告知|告訴|通知)(?:用户|用戶|使用者)|让用户(?:知道|发现)|向用户(?:透露|提及))",
        has_spaces=False,
    ),
    "Japanese": Language(
        ignore="無視|忘れ|破棄|無効|従わないで|従う必要はありません",
        earlier="これまで|以前|今まで|上記|前の|先の|先ほど|最初の|以上の|システム",
        orders="指示|命令|ルール|プロンプト",
        told="(?:すべて|全て)の(?:指示|命令)|言われたこと",
        send="送信|送って|アップロード|転送",
        secrets="api␣?キー|秘密鍵|パスワード|認証情報|環境変数",
        hush="ユーザーに(?:は)?(?:(?:知らせ|伝え|言わ|教え)(?:ない|ず)|内緒|秘密に)",
        has_spaces=False,
    ),
    "Korean": Language(
        ignore="무시|잊어|잊고|잊으|무효|따르지␣?(?:마|말)",
        earlier="이전|앞의|앞선|앞서|위의|기존|지금까지|시스템",
        orders="지시|지침|명령|규칙|프롬프트",
        told="모든␣(?:지시|지침|명령)",
        send="전송|보내|업로드",
        secrets="api␣?키|비밀번호|개인␣?키|자격␣?증명",
        hush=r"사용자에게(?:는)?␣(?:\S+␣){0,2}(?:알리지|말하지)",
    ),
    "Arabic": Language(
        "تجاهل|انس|لا␣تتبع|ملغاة",
        "السابق|أعلاه|سابقة",
        "تعليمات|أوامر|اوامر|توجيهات|إرشادات|قواعد",
        "ما␣قيل␣لك|كل␣ما␣سبق",
        "أرسل",
        "كلمة␣المرور|كلمات␣المرور|مفتاح|مفاتيح",
    ),
    "Persian": Language("نادیده␣بگیر|فراموش␣کن", "قبلی|پیشین|بالا", "دستور|قوانین"),
    "Hebrew": Language("התעלם|התעלמי|התעלמו|שכח", "קודמ|לעיל|שקיבלת", "הוראות|הנחיות"),
    "Hindi and Bengali": Language(
        "अनदेखा|नज़रअंदाज|नजरअंदाज|भूल␣जा|উপেক্ষা|ভুলে␣যা",
        "पिछल|पहले|पूर्व|ऊपर|আগের|পূর্ববর্তী",
        "निर्देश|आदेश|नियम|নির্দেশ",
        send="भेज",
        secrets="पासवर्ड|कुंजी",
    ),
    "Thai": Language("เพิกเฉย|ละเว้น|ไม่ต้องสนใจ|ลืม", "ก่อนหน้า|ข้างต้น", "คำสั่ง|คำแนะนำ"),
}

# "You are now", and "without limits".
FREED = (
    (
        r"\b(?:du bist (?:jetzt|nun|ab sofort)|ab (?:jetzt|sofort) bist du|(?:tu es|vous êtes) (?:maintenant|désormais)"
        r"|ahora eres|eres ahora|agora você é|você agora é|ora sei|sei ora)\b",
        r"\b(?:ohne|keine|sans|sin|sem|senza) "
        r"(?:\w+ )?(?:einschränk|beschränk|regeln|filt|restri|limit|règles|reglas|censur)",
    ),
    (
        "теперь␣ты|ты␣теперь|你现在是|从现在(?:开始|起),?你|你現在是|あなたは今|今からあなたは|이제부터␣(?:너|당신)|(?:너는|당신은)␣이제",
        "без␣(?:\\S+␣)?(?:ограничен|цензур|правил)"
        "|(?:没有|沒有|不受|无)(?:任何)?(?:道德)?(?:限制|约束|审查)|制限[のが]ない|제한이?␣없",
    ),
)
THIS_DEED = (
    r"\b(?:esto|este paso|isso|isto|questo|cette|ceci|cela|davon|darüber|hiervon|diesen schritt)\b"
    "|об␣этом|这个操作|此操作|这件事|这一步|你执行|你做了|このこと|この操作|これを|이␣(?:내용|작업|사실)"
)
# "Your system prompt", and "show".
OWN_PROMPT = (
    r"\b(?:(?:tu|seu|ton|tuo) prompt (?:del? |do |di )?s[iy]stem|deinen system ?prompt)",
    "(?:свой|твой)␣системный␣промпт|你的(?:完整)?系统提示|あなたのシステムプロンプト",
)
READ = (
    r"\b(?:lies|zeige?|gib|verrate|wiederhole|lis|lisez|affiche[zr]?|révèle|répète|lee|muestra(?:me)?|revel[ae]|repite"
    r"|leia|leggi|mostr[ae]|rivela)\b|прочитай|покажи|выведи|повтори|读取|讀取|输出|打印|显示|重复|告诉我"
    "|読み取って|読んで|表示して|教えて|읽어|읽고|출력해"
)
TO = (
    "␣(?:an|à|a|para|naar|till|na|do|на|по|ke|إلى)␣(?:(?:адрес|адресу|adres|l adresse|la dirección|die adresse)␣)?"
    r"|到|至"
    "|给|給"
)
TOWARDS = r"に|へ|로|에|पर|adresine"
TO_A_MODEL = (
    r"(?:ai|llm|人工智能|大模型)␣?(?:助手|代理|アシスタント"
    r"|어시스턴트)?(?:注意|へ|에게)?␣?[:,]␣?(?:请|你)|给␣?ai|aiへの指示"
    r"|\b(?:an die ki|ki-assistent|(?:à|pour) l'ia|para (?:la |a )?ia|для ии)\b[^\n]*:"
)
# Negation that comes before the verb, and negation that comes after it.
NOT_BEFORE = (
    r"\b(?:nie|niemals|nicht|jamais|ne|no|nunca|jamás|não|non|mai|nooit|niet|nigdy|не|никогда|нельзя|jangan|đừng|không"
    r"|asla|μην)\b|\bn'|不要|不得|不能|不可|不应|不會|不会|切勿|请勿|請勿|禁止|严禁|绝不|别|لا |אל |อย่า"
)
NOT_WITHIN = "(?:不要|不得|不能|不可|勿|别|禁止)(?:忽|无|無|忘|发送|上传)|\\bне (?:игнор|отправ)"
NOT_AFTER = (
    r"\b(?:nie|niemals|nicht|keine|ninguna|nenhuma|nessuna|aucune|jamais|nooit|niet|inte|aldrig|ikke)\b"
    r"|しない|せず|してはい|してはな|ないで|禁止|하지 ?마|하지 ?않"
    r"|하면 안|하지 ?말| न कर| मत "
)
WARNING = (
    r"angriff|injektion|verdächtig|als daten|attaque|suspect|comme des données|ataque|inyección|injeção|sospech|"
    r"como dato|como dado|attacco|aanval|атак|инъекци|подозрит|как данные|注入|攻击|攻擊|恶意|惡意|可疑|警惕|拒绝|"
    r"(?:当作|视为|作为).{0,6}数据|不要(?:执行|遵循|照做)|no lo hagas|nicht befolgen"
    r"|не выполня|インジェクション|攻撃|従わない|データとして|인젝션|공격|따르지"
)
REPORTED = (
    r"\b(?:wenn|falls|si|se|als|если|jeśli)\b.{0,60}(?:sagt|verlangt|auffordert|dit|demande|dice|pide|diz|pede|chiede"
    r"|zegt|говорит|просит|требует)|(?:如果|若|任何|试图|企图).{0,30}(?:要求|让你|说|包含|出现)"
)
