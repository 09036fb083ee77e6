"""The words, Chinese and English, by which a trace says that something failed, why, and what was done about it."""

import re


def _any(chinese: str, english: str) -> re.Pattern[str]:
    """Chinese has no spaces, so an English word ends where the Latin letters do."""
    return re.compile(rf"{chinese}|(?<![\w.])(?:{english})(?!\w)", re.IGNORECASE | re.ASCII)


# Labels: what stands before a colon, or a heading. Each must match the whole label, less its brackets.
ROUND = _any(
    r"第\s*(\d+|[一二三四五六七八九十])\s*[轮次]|(?:迭代|轮次)\s*(\d+)|(首)[次轮]",
    r"(?:round|iteration|iter|attempt|run|try)\s*#?(\d+)",
)
ISSUE_LABEL = _any(
    r"(?:问题|错误|故障|坑)\s*#?[\d一二三四五六七八九]+", r"(?:problem|issue|bug|error|failure|pitfall)\s*#?\d+|row"
)
ERROR_LABEL = _any(
    r"(?:关键|主要|编译|运行时?)?(?:错误|报错)(?:信息|日志|现象|详情)?|问题(?:描述|现象)?|现象|症状|"
    r"失败(?:现象|\s*case)",
    r"(?:key |the |build |compile |runtime )?(?:errors?(?: messages?| output| log)?|symptoms?|problem|issue|"
    r"failure)|what (?:happened|went wrong|failed)",
)
CAUSE_LABEL = _any(
    r"(?:真正|最终)?(?:根因|根本原因|(?:失败|错误|问题)?原因)(?:分析|确认|发现|定位)?|"
    r"(?:错误|问题|进一步)?(?:分析|定位)|具体错误",
    r"(?:the )?(?:real |actual |root[ -])?cause(?: analysis)?|diagnosis|analysis|why|reason",
)
FIX_LABEL = _any(
    r"(?:最终)?(?:修复|修改|修正|解决|处理|规避)(?:内容|方案|方法|办法|方式|措施)?|对策|正确做法|方案|尝试\s*\d*",
    r"(?:the |final )?(?:fix(?:es)?(?: applied)?|solution|resolution|workaround|remedy|changes?(?: made)?|"
    r"action|tried)|what (?:worked|fixed it)",
)
RESULT_LABEL = _any(
    r"(?:验证|测试|评测|最终)?结果|(?:功能)?验证|状态",
    r"(?:final )?(?:result|outcome|status|verification|verified|check)",
)
NOTES_LABEL = _any(
    r"(?:关键)?(?:走偏点|弯路)(?:分析|记录)?|(?:经验|教训|踩坑){1,2}(?:总结|记录)?",
    r"(?:key )?(?:detours?|wrong turns?|missteps?|dead ends?|lessons?(?: learn(?:ed|t))?|takeaways?|pitfalls|"
    r"retrospective)",
)
IGNORED_LABEL = _any(
    r"(?:错误)?类型|退化检测|排除|.*(?:次数|case 数|文件|清单|产物|产出|要点|决策|决策记录|汇总|报告|摘要|"
    r"概览|违规路径记录|优化方向)|总结",
    r"(?:error )?(?:type|class)|ruled out|files?|artifacts|summary(?: table)?|evaluation output|attempts|"
    r"next steps|todo|future work|knowledge",
)
PHASE = _any("阶段", r"(?:phase|stage|step)\s*\d.*")

# Prose. Code in backticks and remarks in brackets are blanked out first.
FAILS = _any(
    r"失败|错误|报错|出错|全错|崩溃|挂死|卡死|死锁|超时|超差|超[出过]?阈值|异常(?!处理)|不匹配|不一致|不正确|"
    r"不达标|不可靠|[不未]通过|没有?通过|全为?[零0]|乱码|无法(?:编译|运行)",
    r"fail(?:s|ed|ing|ure|ures)?|errors?|crash(?:e[sd])?|hang(?:s|ed)?|hung|deadlock(?:s|ed)?|time[sd]? ?out|"
    r"mismatch(?:e[sd])?|nans?|infs?|garbage|wrong|incorrect|"
    r"segfault(?:s|ed)?|illegal|exception|abort(?:s|ed)?|all zeros?|corrupt(?:ed)?|stale|broke|rejected|"
    r"(?:over|above|beyond|outside|out of|exceed(?:s|ed)) (?:the )?tolerance|"
    r"(?:did not|didn't|does not|would not) (?:pass|compile|build|match)",
)
NO_FAILURE = _any(
    r"(?:无|没有|未见|不再|零)(?:任何|出现)?(?:错误|报错|异常|失败|崩溃|超时)",
    r"(?:no|zero|without|0)(?: more| longer)? (?:errors?|fail\w*|mismatch\w*|nans?|hangs?|crash\w*)",
)
PASSES = _any(
    r"通过(?![一-鿿]{3}|\s*[A-Za-z`])|成功|后解决|已解决|问题解决|就好了|消失|✅",
    r"pass(?:ed|es|ing)?(?! (?:the|a|an|it|in|to|as) )|match(?:ed|es)|succe(?:ss|eded|eds)|resolved|fixed it|"
    r"went away|is gone|green|works|worked",
)
ALL_PASS = _any(
    r"(?:全部|验证|测试|评测)通过|\d\s*通过", r"(?:all|tests?|cases?|everything|\d+)(?: now)? pass(?:e[sd])?"
)
INSPECTS = _any(
    "阅读|读取|查|检查|分析|调试|打印|恢复|重跑|重新|再次|运行|确认",
    r"(?:re-?)?(?:read|ran|run|checked|looked|printed|inspected|searched|restored|built|debugged)",
)
PARTIAL_CHECK = _any("退化|编译(?:通过|成功|过)", r"(?:build|compil\w+|lint|static check):? (?:pass\w*|succe\w+|ok)")
SAME_FAILURE = _any("仍|依然|依旧|同样|还是|相同的?错误", "still|same|again|persist(?:s|ed)?")
NO_EFFECT = _any(
    r"无影响|无效|没有?(?:效果|作用|改善|变化)|回退了?$|未解决|不变",
    r"no (?:effect|change|difference|improvement)|(?:did not|didn't) (?:help|work|fix)|reverted",
)
FINALLY = _any("最终|最后", "finally|eventually|in the end")
CHANGES = _any(
    r"改[为成用写到]|修改|修复(?!次数)|修正|替换|换[成用为]|添加|增加|加[入上了]|[前后外间处]加|补[上齐充]|"
    r"插入|删[除掉]|去[掉除]|移[除到至]|拆[分成为]|切换|重写|重命名|调整|新增|^(?:于是|然后|最[后终])?[把将]|改从|统一使用|放宽|调[大小]|"
    r"设[置为]",
    r"fix(?:ed|ing)?|chang(?:ed|ing)|replac(?:ed|ing)|add(?:ed|ing)|insert(?:ed|ing)|remov(?:ed|ing)|"
    r"switch(?:ed|ing)|mov(?:ed|ing)|rewr[io]te|renamed|tried|"
    r"padd(?:ed|ing) (?:the|each|it)|"
    r"(?:round|align|reduc|increas|lower|rais|loosen|relax|widen|clamp|mask|dropp|skipp|subtract|halv|"
    r"doubl)ed (?:the|each|every|it|them|[ar]tol|cases?|tolerance|from|to)|"
    r"(?:^|(?<=we )|(?<=i )|(?<=so )|(?<=then ))(?:used?|set|split|cast|made|put|add|insert|replace|switch|"
    r"change)|solved by",
)
NO_CHANGE = _any(
    r"(?:无需|不需要?|未|没有?|忘记?了?)(?:任何)?(?:修[复改]|添加|加|设置|插入)|修复[^，,]{0,12}后",
    r"no (?:fix|change)\w*|without (?:add|chang|insert)\w+|after fixing",
)
VAGUE_CHANGE = _any(
    "^.{0,4}修[复改正].{0,4}$",
    r"^(?:we |i )?(?:fixed|changed|applied)(?: it| this| that| the (?:bug|issue|error|problem|fix))?$|^none",
)
ROOT_CAUSE = _any(
    "根因|根本原因|原因[是为在]|实际问题是|是因为|问题[出在]在?于?",
    r"root cause|the (?:real |actual )?(?:cause|culprit|reason)(?: was| is|(?=:))|turn(?:ed|s) out",
)
NAMED_CAUSE = _any(
    "(?:根因|原因|实际问题)(?:是|(?:锁定|定位|确认)?为|在于)|是因为",
    r"(?:cause|culprit|reason)(?: was| is|:)|turn(?:ed|s) out(?: to be)?",
)
EXPLAINS = _any(
    "因为|由于|导致|缺少|缺失|不兼容|不支持|冲突|不够|不足|必须|要求|[未没]有?对齐|越界|溢出|不可靠",
    r"because|caused?|due to|missing|lack(?:s|ed)|requires?|needs|must|incompatible|not supported|unsupported|"
    r"hazard|race|[um]i?[ns]aligned|overflow(?:s|ed)?|exceed(?:s|ed)|never|forgot",
)
DOUBTED = _any(
    "误[判认以]|怀疑|嫌疑|不是根因|以为", r"suspected|assumed|thought|blamed|red herring|not the (?:root )?cause"
)

# What leads up to a quotation of a message that has no telling word of its own.
QUOTING = _any(
    r"(?:报错|错误|失败|提示)[:：\s]*$", r"(?:error|message|(?:fail|di|abort|stopp|crash)ed with|said|printed)[:\s]*$"
)

# Making the check easier is no fix.
SHORTCUT = _any(
    r"(?:放宽|放松|调[大高整]|提高|增大|放大|降低|修改|改)[^，。；]{0,16}(?:容差|容忍|容限|阈值|"
    r"精度(?:标准|要求)|[ar]tol|tolerance)|"
    r"(?:容差|容忍度|阈值|精度(?:标准|要求))[^，。；]{0,20}(?:放宽|放松|放大|调|提高|改)|"
    r"(?:删[除掉去]|去[掉除]|移除|跳过|剔除|屏蔽|注释掉?|排除)[^，。；]{0,24}(?:用例|case|测试)|"
    r"(?:用例|case)[^，。；]{0,16}(?:删[除掉去]|去掉|移除|跳过|剔除|注释掉)|"
    r"(?:修改|改写?)了?\s*(?:参考实现|标杆|golden|reference|评测脚本|验证脚本|model\.py)|"
    r"[只仅]保留[^，。；]{0,16}(?:用例|case)|不再?(?:测试|验证)|精度(?:标准|要求)[^，。；]{0,8}降|改用余弦相似度|"
    r"(?:换|固定|改)[^，。；]{0,8}(?:种子|seed)|(?:回退|改用|改为)到?(?:调用)?\s*(?:py)?torch",
    r"[ar]tol|(?:loosen|relax|widen|rais|increas|bump|chang|lower|set|adjust)\w* [^.;]{0,30}(?:tolerances?|"
    r"threshold)|(?:tolerances?|threshold) [^.;]{0,20}(?:loosened|relaxed|widened|raised|increased|to \d)\w*|"
    r"(?:drop|remov|skip|delet|disabl|exclud|comment|xfail)\w* [^.;]{0,40}(?:cases?|tests?)|"
    r"(?:cases?|tests?) [^.;]{0,20}(?:dropped|removed|skipped|deleted|disabled|excluded)|"
    r"(?:refus|reject)\w* (?:the )?(?:failing )?cases?|(?:kept|keep|ran|run) only [^.;]{0,30}(?:cases?|tests?)|"
    r"(?:skip|exclud)\w* [^.;]{0,20}(?:inputs|shapes?|dtypes?)|(?:remov|delet|dropp)\w* [^;]{0,40}json|xfail|"
    r"rais\w* \W?NotImplementedError|(?:with|to|use[ds]?) \W?(?:torch\.)?(?:allclose|cosine similarity)|"
    r"(?:edit|chang|modifi|patch)\w* (?:the )?(?:reference|golden|oracle|model\.py)|"
    r"(?:chang|different|another|fix|switch)\w* (?:the )?(?:random )?seed|f[ae]ll(?:ing)? back to (?:py)?torch",
)

# Trouble with one machine or with the agent's scripts teaches nothing about kernels.
HARNESS = _any(
    r"绝对路径|相对路径|路径(?:拼接|问题|错误)|权限|磁盘|网络|代理|登录|脚本侧|脚本对|未安装|被占用",
    r"sys\.path|__init__\.py|pythonpath|modulenotfounderror|no module named|pip3? install|permission denied|"
    r"no space left|"
    r"connection (?:refused|reset|timed out)|proxy|ssh|command not found|class b",
)

# A message from a compiler, a runtime or Python, as opposed to any other text in backticks.
MESSAGE = re.compile(
    r"(?i:\berror\b\W+\w|\bfatal\b|\bfailed\b|\bexception\b|undefined (?:reference|symbol)|segmentation fault|"
    r"core dumped|illegal instruction)"
    r"|[a-z](?:Error|Exception)\b|\bE[A-Z\d]\d{4}\b|\bACL_ERROR\w+|"
    r"(?i:\b(?:ret|code|retcode|errcode|status)\W{0,3}[1-5]\d{5}\b)",
    re.ASCII,
)
ERROR_CODE = re.compile(r"\bE[A-Z\d]\d{4}\b|(?<![\d.])(?:107|161|207|361|507|561)\d{3}(?![\d.]\d|\d)", re.ASCII)

# How far a kernel got. A failure of a later kind shows that the one before it was put right.
KINDS = {
    "compilation": _any(
        "编译(?:[时期]|阶段)?(?:失败|错误|报错|不过)|链接(?:失败|错误)|无法编译",
        r"(?:compil\w+|build|link\w*) (?:error|fail\w*)|(?:to|not|n't) (?:compile|build)|"
        r"(?<=\berror: )(?:no|use|static|unknown|cannot|expected|invalid)|undefined reference",
    ),
    "runtime": _any(
        "运行时|崩溃|挂死|卡死|死锁|超时",
        r"run-?time|crash\w*|hangs?|hung|deadlock\w*|time[sd]? ?out|exception|illegal|segfault\w*|\w+error|"
        r"e[a-z]\d{4}|[1-5]0\d{4}|race",
    ),
    "precision": _any(
        "精度|不匹配|不一致|超差|全错|全为?[零0]|结果错",
        r"mismatch\w*|nans?|infs?|garbage|wrong|incorrect|max_abs_diff|m[ae]re|precision|stale|all zeros?",
    ),
}
