"""Status, subject, history and duration by the rules. The sentences and their labels are model-written."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import medner_jax
from medner_jax import Document, Entity, MednerError, StatusConfig
from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.durations import days_in
from medner_jax.clinical.knowledge import Rules, findings_among
from medner_jax.records import STATUSES

from support import FIXTURES, SHARED, bare, json_lines, marked, needs_shared

ASSESSOR = Assessor(["symptom"])
CASES = json_lines((FIXTURES / "assertion.jsonl").read_text(encoding="utf-8"))


def assessed(line):
    return ASSESSOR([bare(marked(line))])[0].entities


def reading(entity):
    subject = "other" if entity.subject == "family" else entity.subject
    return entity.text, entity.status, subject, entity.historical, entity.duration


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_the_regression_sentences(case):
    spans = [Entity(each["start"], each["end"], "symptom", each["text"]) for each in case["mentions"]]
    (found,) = ASSESSOR([Document(case["text"], tuple(spans))])
    assert [(e.status, e.duration) for e in found.entities] == [
        (m["status"], m.get("duration")) for m in case["mentions"]
    ]
    assert all(entity.cue in case["text"] for entity in found.entities if entity.status != "present")


def test_sentences_that_were_written_without_sight_of_the_rules():
    lines = (FIXTURES / "findings.txt").read_text(encoding="utf-8").splitlines()
    pairs = [pair for line in lines for pair in zip(assessed(line), marked(line).entities, strict=True)]
    assert sum(found.status == gold.status for found, gold in pairs) >= 0.95 * len(pairs) > 400


@pytest.mark.parametrize(
    "line",
    [
        # Lists and where a scope ends.
        "无畏寒、[发热|-]及双下肢[水肿|-]，[咳嗽|+]明显",
        "无[发热|-]，[咳嗽|-]，[咳痰|-]。",
        "不[发烧|-]，[咳嗽|+]，[流鼻涕|+]",
        "没有[发烧|-]，[咳嗽|-]等症状",
        "无[发热|-]、有[咳嗽|+]",
        "不[发烧|-][咳嗽|+]厉害",
        "没有吃药[咳嗽|+]加重",
        "吃了没有效果[头痛|+]",
        "[发烧|-]，[咳嗽|-]都没有",
        "前天[发烧|-]，现在已经退了",
        "[咳嗽|+]好多了，[鼻塞|+]还没好",
        "[不发烧|-]，[肚子不胀|-]，就是[没胃口|+]",
        "[口苦|+]，[嗳气|+]，无[恶寒|-]，[便溏|+]",
        "[咽干|+]，[声嘶|-]、[咽痛|-]均已消失",
        "造影排除了[冠心病|-]，[肺炎|?]尚不能排除",
        "结膜无[充血|-]，[晶状体混浊|+]",
        "无任何明显诱因出现[腹痛|+]",
        "未见异常[结节|-]，没有感觉到[胸闷|-]",
        "[压痛|-]、[反跳痛|-]均为阴性",
        "过敏史：无\n[咳嗽|+]\n[发热|-]：无\n[头痛|+]：有",
        "医生：张三\n主诉：[咳嗽|+]。\n患者：李四",
        # Questions, hedges and conditions.
        "发不[发烧|?]",
        "[头痛|?]不痛",
        "不[疼|-]不[疼|-]",
        "[咳嗽|+]不[咳痰|-]",
        "是[痔疮|?]还是[肛裂|?]",
        "怎么治疗[高血压|+]？",
        "可能是[感冒|?]引起的[咳嗽|+]",
        "[发烧|-]吗？没有。",
        "医生：[咳嗽|+ d=三天]几天了？患者：三天。医生：[发烧|+]吗？患者：有点。",
        "不知道是不是[感冒|?]了一直[咳嗽|+]",
        "我一吃辣的就会引起[胃痛|+]",
        "请问医生：我[头痛|+]怎么办",
        # General statements.
        "[高血压|? general]可引起[头晕|? general]",
        "[糖尿病|? general]患者应定期查[眼底病变|? general]",
        "打了[乙肝|? general]疫苗",
        "我的[高血压|+]会导致[中风|? general]吗",
        # Whose, and when.
        "宝宝[发烧|+]",
        "我妈[头晕|+ d=三天]三天了，怎么办",
        "我妈有[高血压|+]，能吃阿司匹林吗",
        "[高血压|+]能喝酒吗？我婆婆有[高血压|+]。",
        "我妈有[高血压|+ other]，我会遗传吗",
        "我爸有[糖尿病|+ other]，我最近[口渴|+]",
        "[头晕|+ d=3天]3天。母亲有[高血压|+ other]。",
        "家族史：父亲患[肺癌|+ other]。",
        "否认[糖尿病|- past]病史",
        "宝宝[咳嗽|+]，我也[感冒|+ other]了",
        "我[头痛|+]，孩子也[感冒|+ other]了",
        "生完孩子后[腰疼|+]，我还[失眠|+]",
        "患儿母亲代诉：[发热|+]。患儿无[呕吐|-]",
        "患者在家中突发[胸痛|+]",
        "自幼[哮喘|+]，至今反复发作",
        "否认药物过敏史、[高血压|- past]史",
        "同事得了[流感|+ other]，我今天[发烧|+]",
        "小时候得过[肺炎|+ past]，现在[胸闷|+]",
        "去年开始[失眠|+]",
        # Durations, and what only looks like one.
        "[咳嗽|+ d=5天]5天[发热|+ d=半个多月]半个多月",
        "[咳嗽|+ d=2周余]，已经2周余了",
        "[咳嗽|+ d=3天]3天，今天[发烧|+]",
        "宝宝3个月，[咳嗽|+]",
        "吸烟30年，[咳嗽|+]",
        "女宝，10个月，[拉肚子|+]",
        "怀孕12周[呕吐|+]",
        "[腹泻|+]一天五六次",
        "[咳嗽|+]吃了三天药",
        "2019年3月5日[头痛|+]",
        # As people really type.
        "沒\u200b有[發燒|-]，否\u200b認[頭痛|-]",
        "无 [发热|-]、\r\n[咳嗽|-]\r\n[头痛|+]",
        "无[发热|-].[咳嗽|+ d=1.5天]1.5天",
        "[湿啰音|-] ( - )",
    ],
)
def test_kinds_of_sentence(line):
    assert list(map(reading, assessed(line))) == list(map(reading, marked(line).entities))


@pytest.mark.parametrize(
    "turns",
    [
        ["医生 [发烧|-]吗？", "患者 没有", "患者 就是[咳|+]得厉害", "医生 [咳嗽|+]是病毒引起的"],
        ["医生 [发烧|-]吗", "医生 [呕吐|+]吗", "患者 不", "患者 有的"],
        ["医生 有没有[发烧|?]、[咳嗽|+]", "患者 有点[咳嗽|+]"],
        ["医生 不[发烧|-]吧？", "患者 嗯"],
        ["医生 [发烧|?]吗", "患者 没量"],
        ["医生 [发烧|?]吗", "患者 有时间再量"],
        ["医生 [发烧|-]吗", "患者 嗯，没有"],
        ["医生 [发烧|-]几天了？", "患者 没有[发烧|-]"],
        ["医生 [咳嗽|-]好了吗？", "患者 好了"],
        ["患者 宝宝[咳嗽|+ d=三天]", "医生 多久了？", "患者 三天了"],
        ["患者 [头晕|+]", "医生 没有[头晕|? general]就停药", "医生 那么[癫痫|? general]如何治疗呢"],
        ["患者 我妈[头晕|+]", "医生 你爸有[高血压|+ other]吗", "患者 有"],
        ["医生 [发烧|?]没有", "医生 在吗"],
        ["医生 [嗓子哑|-]吗", "患者 不哑"],
        [
            "患者 我有[高血压|+]",
            "医生 [高血压|? general]可引起[头晕|? general]",
            "医生 [高血压|? general]要少吃盐",
            "医生 [高血压|? general]病人可以喝茶",
        ],
        ["患者 宝宝[咳嗽|+]", "医生 如果[发烧|? general]就去医院", "医生 [肺炎|? general]很难受"],
        ["患者 宝宝[咳嗽|+]", "医生 这是[支气管炎|+]", "医生 宝妈[感冒|+ other]了吗", "患者 是的"],
    ],
)
def test_dialogues(turns):
    gold = [marked(turn[3:], speaker=turn[:2], dialogue=7) for turn in turns]
    found = medner_jax.assess(map(bare, gold))
    assert [reading(e) for d in found for e in d.entities] == [reading(e) for d in gold for e in d.entities]


@pytest.mark.parametrize(
    ("phrase", "days"),
    [
        ("三天", 3), ("十二天", 12), ("两周", 14), ("48小时", 2), ("半个月", 15), ("一个半月", 45), ("一年半", 547.5),
        ("1年3个月", 455), ("两三天", None), ("3-5天", None), ("2周余", None), ("半个多月", None), ("近半年", None),
        ("十几天", None), ("不到一周", None), ("10+年", None),
    ],
)  # fmt: skip
def test_only_a_definite_duration_has_days(phrase, days):
    (entity,) = assessed(f"[头痛|+]{phrase}")
    assert (entity.duration, entity.duration_days, days_in(phrase)) == (phrase, days, days)


WORDS = [*Rules().kinds["cues"]][::9] + [
    *"，。？ \n：字\u200b\0\2\ud83d",
    "三天",
    "医生：",
    "患者：",
    "不",
    "没有",
    "、",
] * 8


@st.composite
def turns(draw):
    text = "".join(draw(st.lists(st.sampled_from(WORDS), max_size=14)))
    places = draw(st.sets(st.tuples(st.integers(0, len(text)), st.integers(1, 4), st.booleans()), max_size=6))
    spans = {(start, min(start + size, len(text)), "symptom" if own else "drug") for start, size, own in places}
    entities = tuple(Entity(a, b, label, text[a:b]) for a, b, label in sorted(spans) if a < b)
    return Document(text, entities, speaker=draw(st.sampled_from([None, "医生", "患者"])))


@settings(max_examples=1500)
@given(st.lists(turns(), min_size=1, max_size=4))
def test_every_finding_gets_a_status_and_nothing_else_changes(consultation):
    found = ASSESSOR(consultation)
    assert list(map(bare, found)) == consultation
    assert all((e.status in STATUSES) == (e.label == "symptom") for document in found for e in document.entities)
    assert ASSESSOR(found) == found


def test_a_concept_takes_in_the_body_part_that_a_tagger_left_out():
    assert [entity.concept for entity in assessed("胸口[疼|+]，腿[疼|+]，没[精神|-]")] == ["胸痛", "腿疼", None]


def test_what_an_entity_states_is_kept():
    entity = Entity(2, 4, "symptom", "发烧", 0.5, "human", "体温高", "present", fields={"note": 1})
    assert ASSESSOR([Document("没有发烧", (entity,))])[0].entities == (entity,)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_user_adds_cues_speakers_and_synonyms(tmp_path, encoding):
    rules, synonyms = tmp_path / "rules.toml", tmp_path / "synonyms.txt"
    rules.write_text(
        '# 本院医生的方言和编号\r\n[cues]\r\ndenies = "莫{得，见}"\r\n[speakers]\r\ndoctor = ["1"]\r\n',
        encoding=encoding,
    )
    synonyms.write_text("# 我们自己的同义词表\r\n头部不适，脑壳痛、头痛\r\n", encoding=encoding)
    gold = [
        marked("莫得[脑壳痛|-]和[頭疼|-]", speaker=0, dialogue=1),
        marked("[肺炎|? general]很难受", speaker=1, dialogue=1),
    ]
    found = medner_jax.assess(map(bare, gold), StatusConfig(rules=rules, synonyms=synonyms))
    assert [(e.status, e.concept) for d in found for e in d.entities] == [
        ("absent", "头部不适"),
        ("absent", "头部不适"),
        ("uncertain", "肺炎"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("denies = x", "not TOML"),
        ('denies = "x"', "not a table"),
        ('[cues]\ndeny = "x"', "no key deny"),
        ("[cues]\ndenies = 3", "must be words"),
        (f'[cues]\ndenies = "{"{a,b,c,d}" * 30}"', "more than 100,000"),
    ],
)
def test_a_wrong_rules_file_is_explained(tmp_path, content, message):
    (tmp_path / "rules.toml").write_text(content)
    with pytest.raises(MednerError, match=message):
        Rules(tmp_path / "rules.toml")


def test_the_common_label_sets_are_known():
    labels = [
        "SYM",
        "SIG",
        "DIS",
        "DRU",
        "sym",
        "bod",
        "Symptom",
        "疾病和诊断",
        "症狀",
        "解剖部位",
        "Sign_Symptom",
        "mine",
    ]
    assert findings_among(labels) == ("SYM", "SIG", "DIS", "sym", "Symptom", "疾病和诊断", "症狀", "Sign_Symptom")
    other = Document("没有发烧", (Entity(2, 4, "mine", "发烧"),))
    assert medner_jax.assess([other]) == [other]
    assert medner_jax.assess([other], StatusConfig(findings="mine"))[0].entities[0].status == "absent"
    with pytest.raises(MednerError, match="the types are mine"):
        medner_jax.assess([other], StatusConfig(findings="mien"))


def test_interleaved_dialogues_read_as_if_apart():
    first = [marked("[发烧|-]吗", speaker="医生", dialogue=1), marked("没有", speaker="患者", dialogue=1)]
    second = [
        dataclasses.replace(turn, dialogue=2)
        for turn in (marked("[咳嗽|+]吗", speaker="医生"), marked("有", speaker="患者"))
    ]
    mixed = [first[0], second[0], marked("不[头痛|-]"), second[1], first[1]]
    found = medner_jax.assess(map(bare, mixed))
    assert [(d.text, [e.status for e in d.entities]) for d in found] == [
        (d.text, [e.status for e in d.entities]) for d in mixed
    ]


@needs_shared
def test_the_rules_on_cmdd_dev_by_scikit_learns_macro_f1(medner):
    import json

    from sklearn.metrics import f1_score

    gold = medner_jax.read(SHARED / "data/cmdd/dev", stray_tags="begin")
    statuses = [[e.status for d in each for e in d.entities] for each in (gold, medner_jax.assess(map(bare, gold)))]
    scores = json.loads(medner("assess", SHARED / "data/cmdd/dev", "--stray-tags", "begin", "--score").out)
    assert scores["macro_f1"] == pytest.approx(f1_score(*statuses, average="macro"))
    assert scores["macro_f1"] >= 0.68
