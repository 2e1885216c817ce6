"""The languages that OmniVoice was trained on, as its authors list them (k2-fsa/OmniVoice)."""

import re
from difflib import get_close_matches

_IDS_AND_NAMES = """
aae arbëreshë albanian, aal afade, aao algerian saharan arabic, ab abkhazian, abb bankon,
abn abua, abr abron, abs ambonese malay, abv baharna arabic, acm mesopotamian arabic,
acw hijazi arabic, acx omani arabic, adf dhofari arabic, adx amdo tibetan, ady adyghe,
aeb tunisian arabic, aec saidi arabic, af afrikaans, afb gulf arabic, afo eloyi, ahl igo,
ahs ashe, ajg aja (benin), aju judeo-moroccan arabic, ala alago, aln gheg albanian,
alo larike-wakasihu, am amharic, amu guerrero amuzgo, an aragonese, anc ngas, ank goemai,
anp angika, anw anaang, aom ömie, apc levantine arabic, apd sudanese arabic, arb standard arabic,
arq algerian arabic, ars najdi arabic, ary moroccan arabic, arz egyptian arabic, as assamese,
ast asturian, avl eastern egyptian bedawi arabic, awo awak, ayl libyan arabic,
ayp north mesopotamian arabic, az azerbaijani, ba bashkir, bag tuki, bas basa (cameroon),
bax bamun, bba baatonum, bbj ghomálá', bbl bats, bbu kulung (nigeria), bce bamenyam, bci baoulé,
bcs kohumono, bcy bacama, bda bayot, bde bade, bdm buduma, be belarusian, beb bebele, bew betawi,
bfd bafut, bft balti, bg bulgarian, bgp eastern balochi, bhb bhili, bhh bukharic, bho bhojpuri,
bhp bima, bhr bara malagasy, bjj kanauji, bjk barok, bjn banjar, bjt balanta-ganja, bkh bakoko,
bkm kom (cameroon), bky bokyi, bmm northern betsimisaraka malagasy, bmq bomu, bn bengali,
bnm batanga, bnn bunun, bns bundeli, bo tibetan, bou bondei, bqg bago-kusuntu, br breton,
bra braj, brh brahui, bri mokpwe, brx bodo, bs bosnian, bsh kati, bsj bangwinji, bsk burushaski,
btm batak mandailing, btv bateri, bug buginese, bum bulu (cameroon), buo terei, bux boghom,
bwr bura-pabir, bxf bilur, byc ubaghara, bys burak, byv medumba, byx qaqet,
bzc southern betsimisaraka malagasy, bzw basa (nigeria), ca catalan, ccg samba daka, ceb cebuano,
cen cen, cfa dijim-bwilim, cgg chiga, chq quiotepec chinantec, cjk chokwe, ckb central kurdish,
ckl cibak, ckr kairak, cky cakfem-mushere, cnh hakha chin, cpy south ucayali ashéninka, cs czech,
cte tepinapa chinantec, ctl tlacoatzintepec chinantec, cut teutila cuicatec,
cux tepeuxila cuicatec, cv chuvash, cy welsh, da danish, dag dagbani, dar dargwa, dav taita,
dbd dadiya, dcc deccan, de german, deg degema, dgh dghwede, dgo dogri, dje zarma, dmk domaaki,
dml dameli, dru rukai, dty dotyali, dua duala, dv dhivehi, dyu dyula, dzg dazaga, ebr ebrié,
ebu embu, ego eggon, eiv askopan, eko koti, ekr yace, el greek, elm eleme, en english,
eo esperanto, es spanish, esu central yupik, et estonian, eto eton (cameroon), ets yekhee,
etu ejagham, eu basque, ewo ewondo, ext extremaduran, eyo keiyo, fa persian,
fan fang (equatorial guinea), fat fanti, ff fulah, ffm maasina fulfulde, fi finnish, fia nobiin,
fil filipino, fip fipa, fkk kirya-konzəl, fmp fe'fe', fr french, fub adamawa fulfulde, fuc pulaar,
fue borgu fulfulde, fuf pular, fuh western niger fulfulde, fui bagirmi fulfulde,
fuq central-eastern niger fulfulde, fuv nigerian fulfulde, fy western frisian, ga irish,
gbm garhwali, gbr gbagyi, gby gbari, gcc mali, gdf guduf-gava, gej gen, ges geser-gorom,
ggg gurgula, gid gidar, gig goaria, giz south giziga, gjk kachi koli, gju gujari, gl galician,
glw glavda, gn guarani, gol gola, gom goan konkani, gsl gusilay, gu gujarati,
gui eastern bolivian guaraní, gur farefare, guz gusii, gv manx, gwc gawri, gwe gweno,
gwt gawar-bati, gya northwest gbaya, gyz geji, ha hausa, hah hahon, hao hakö, haw hawaiian,
haz hazaragi, hbb huba, he hebrew, hem hemba, hi hindi, hia lamang, hkk hunjara-kaina ke,
hla halia, hno northern hindko, hoj hadothi, hr croatian, hsb upper sorbian, ht haitian,
hu hungarian, hue san francisco del mar huave, hul hula, hux nüpode huitoto, hwo hwana,
hy armenian, hz herero, ia interlingua (international auxiliary language association), ibb ibibio,
id indonesian, ida idakho-isukha-tiriki, idu idoma, ig igbo, ijc izon, ijn kalabari, ik inupiaq,
ikw ikwere, is icelandic, ish esan, iso isoko, it italian, its isekiri, itw ito, itz itzá,
ja japanese, jal yalahatan, jax jambi malay, jgo ngomba, jmx western juxtlahuaca mixtec,
jns jaunsari, jqr jaqaru, juk wapan, juo jiba, jv javanese, ka georgian, kab kabyle, kai karekare,
kaj jju, kam kamba, kbd kabardian, kbl kanembu, kbt abadi, kcq kamo, kdh tem, kea kabuverdianu,
keu akebu, kfe kota (india), kfk kinnauri, kfp korwa, khg khams tibetan, khw khowar, kj kuanyama,
kjc coastal konjo, kjk highland konjo, kk kazakh, kln kalenjin, kls kalasha, km khmer,
kmr northern kurdish, kmy koma, kn kannada, kna dera (nigeria), knn konkani, ko korean,
kol kol (papua new guinea), koo konzo, kpo ikposo, kqo eastern krahn, ks kashmiri, ksd kuanua,
ksf bafia, kto kuot, kuh kushi, kvx parkari koli, kw cornish, kwm kwambi, kxp wadiyara koli,
ky kirghiz, kyx rapoisi, lag rangi, lb luxembourgish, lcm tungag, ldb dũya, lg ganda,
lij ligurian, lir liberian english, lkb kabras, lla lala-roba, ln lingala, lnu longuda, lo lao,
loa loloda, lrk loarki, lss lasi, lt lithuanian, ltg latgalian, lto tsotso, lua luba-lulua,
luo luo, lus lushai, lv latvian, lwg wanga, mab yutanduchi mixtec, maf mafa, mai maithili,
mau huautla mazatec, max north moluccan malay, mbo mbo (cameroon), mcf matsés, mcn masana,
mcx mpiemo, mdd mbum, mde maba (chad), mdf moksha, mek mekeo, mer meru, meu motu,
mfm marghi south, mfn cross river mbembe, mfo mbe, mfv mandjak, mgg mpumpong, mgi lijili,
mhk mungaka, mhr eastern mari, mi maori, mig san miguel el grande mixtec, miu cacaloxtepec mixtec,
mk macedonian, mkf miya, mki dhatki, ml malayalam, mlq western maninkakan, mn mongolian, mne naba,
mni manipuri, mqy manggarai, mr marathi, mrj western mari, mrr maria (india), mrt marghi central,
ms malay, mse musey, msh masikoro malagasy, msw mansoanka, mt maltese, mtr mewari,
mtu tututepec mixtec, mtx tidaá mixtec, mua mundang, mug musgu, mui musi, mve marwari (pakistan),
mvy indus kohistani, mxs huitepec mixtec, mxu mada (cameroon), mxy southeastern nochixtlán mixtec,
my burmese, myv erzya, mzl mazatlán mixe, nal nalik, nan min nan chinese, nap neapolitan,
nb norwegian bokmål, nbh ngamo, ncf notsi, nco sibe, ncx central puebla nahuatl, ndi samba leko,
ng ndonga, ngi ngizim, nhg tetelcingo nahuatl, nhi zacatlán-ahuacatlán-tepetzintla nahuatl,
nhn central nahuatl, nhq huaxcaleca nahuatl, nja nzanyi, nl dutch, nla ngombale,
nlv orizaba nahuatl, nmg kwasio, nmz nawdm, nn norwegian nynorsk, nnh ngiemboon, no norwegian,
noe nimadi, npi nepali, nso pedi, ny chichewa, nyu nyungwe, oc occitan, odk od, odu odual,
ogo khana, om oromo, orc orma, oru ormuri, ory odia, os iron ossetic, pa panjabi,
pbs central pame, pbt southern pashto, pbu northern pashto, pcm nigerian pidgin, pex petats,
phl phalura, phr pahari-potwari, pip pero, piy piya-kwonci, pko pökoot, pl polish,
plk kohistani shina, plt plateau malagasy, pmq northern pame, pms piemontese, pmy papuan malay,
pnb western panjabi, poc poqomam, poe san juan atzingo popoloca,
pow san felipe otlaltepec popoloca, prq ashéninka perené, ps pushto, pst central pashto,
pt portuguese, pua western highland purepecha, pwn paiwan, qug chimborazo highland quichua,
qum sipacapense, qup southern pastaza quechua, qur yanahuanca pasco quechua,
qus santiago del estero quichua, quv sacapulteco, qux yauyos quechua, quy ayacucho quechua,
qva ambo-pasco quechua, qvi imbabura highland quichua, qvj loja highland quichua,
qvl cajatambo north lima quechua, qwa corongo ancash quechua, qws sihuas ancash quechua,
qxa chiquián ancash quechua, qxp puno quechua, qxt santa ana de tusi pasco quechua,
qxu arequipa-la unión quechua, qxw jauja wanca quechua, rag logooli, rm romansh, ro romanian,
rob tae', rof rombo, roo rotokas, rth ratahan, ru russian, rup macedo-romanian, rw kinyarwanda,
sa sanskrit, sah yakut, sat santali, sau saleman, say saya, sbn sindhi bhil, sc sardinian,
scl shina, scn sicilian, sd sindhi, sei seri, shu chadian arabic, si sinhala, sip sikkimese,
siw siwai, sjr siar-lak, sk slovak, skg sakalava malagasy, skr saraiki, sl slovenian, sn shona,
snc sinaugoro, snk soninke, so somali, sol solos, sps saposa, sq albanian, sr serbian,
src logudorese sardinian, sro campidanese sardinian, ssi sansi, ste liana-seti, sua sulka,
sv swedish, sva svan, sw swahili, szy sakizaya, ta tamil, tan tangale, tar central tarahumara,
tay atayal, tbf mandara, tcf malinaltepec me'phaa, tcy tulu, tdn tondano,
tdx tandroy-mahafaly malagasy, te telugu, tg tajik, tgc tigak, th thai, the chitwania tharu,
thq kochila tharu, thr rana tharu, thv tahaggart tamahaq, ti tigrinya, tig tigre, tio teop,
tk turkmen, tkg tesaka malagasy, tkt kathoriya tharu, tli tlingit,
tlp filomena mata-coahuitlán totonac, tn tswana, tok toki pona, tpl tlacoapa me'phaa, tpz tinputz,
tqp tomoip, tr turkish, trp kok borok, trq san martín itunyoso triqui, trv sediq, trw torwali,
tt tatar, ttj tooro, ttr tera, ttu torau, tui tupuri, tul tula, tuq tedaga, tuv turkana,
tuy tugen, tvo tidore, tvu tunen, tw twi, twu termanu, txs tonsea, txy tanosy malagasy,
udl wuzlam, ug uighur, uk ukrainian, uki kui (india), umb umbundu, ur urdu, ush ushojo, uz uzbek,
uzn northern uzbek, vai vai, var huarijio, ver mom jango, vi vietnamese, vmc juxtlahuaca mixtec,
vmj ixtayutla mixtec, vmm mitlatongo mixtec, vmp soyaltepec mazatec, vmz mazatlán mazatec,
vot votic, vro võro, wbl wakhi, wci waci gbe, weo wemale, wes cameroon pidgin, wja waja,
wji warji, wo wolof, wof gambian wolof, xh xhosa, xhe khetrani, xka kalkoti, xmf mingrelian,
xmv antankarana malagasy, xmw tsimihety malagasy, xpe liberia kpelle, xti sinicahua mixtec,
xtu cuyamecalco mixtec, yaq yaqui, yav yangben, yay agwagwune, ydd eastern yiddish, ydg yidgha,
yer tarok, yes nyankpa, yi yiddish, yo yoruba, yue cantonese, zga kinga,
zgh standard moroccan tamazight, zh chinese, zoc copainalá zoque, zoh chimalapa zoque,
zor rayón zoque, zpv chichicapan zapotec, zpy mazaltepec zapotec, ztg xanaguía zapotec,
ztn santa catarina albarradas zapotec, ztp loxicha zapotec, zts tilquiapan zapotec,
ztu güilá zapotec, zu zulu, zza zaza
"""

_PAIRS = [entry.strip().split(maxsplit=1) for entry in _IDS_AND_NAMES.split(",")]
# Common codes for languages that the list files under a narrower one.
_ALIASES = {"ar": "arb", "arabic": "arb", "ne": "npi", "or": "ory", "tl": "fil"}
_IDS = {spelling: pair[0] for pair in _PAIRS for spelling in pair} | _ALIASES
_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{2,8})+")


def language_id(language: str) -> str | None:
    """Map an id, an English name or a tag such as ``en-US`` to the id that the model knows."""
    wanted = language.strip().lower()
    if wanted in ("", "none", "auto"):
        return None
    if wanted not in _IDS and (tag := _TAG.fullmatch(wanted)):
        wanted = tag[1]
    if wanted in _IDS:
        return _IDS[wanted]
    example = next(iter(get_close_matches(wanted, _IDS, n=1)), "en")
    raise ValueError(f"{language!r} is not a known language; use an id or name such as {example!r}")
