"""Words too common to mean anything, each listed once, under the jobs that pass over it.

The jobs differ on purpose: "security" heads any site's post, but can rise and must be found.
Stored documents, terms and title keys depend on these.
"""

_IGNORED_BY = {
    "search terms subject": """a about after again all also am an and any are as at be been before
        but by can could did do does doing for from had has have he here how i if in into is it its
        just me more most my no not of on only or other our out over she should so some than that
        the their them then there these they this those to too up us very was we were what when
        where which who why will with would you your""",
    "search subject": """going""",
    "search terms": """because being both dont each having her him his nor own same such through
        until while whom""",
    "terms subject": """announcement announcing april ask august available back best build building
        built chapter come coming daily day days december digest down edition episode february first
        friday get gets getting good got guide hello hi hn intro introducing introduction issue
        january july june last launch learn learned let like made make making march may monday month
        monthly much new newsletter next november now october off one part please podcast re release
        released releases roundup saturday september show still sunday tell thanks thing things
        thoughts thursday today top tuesday tutorial two update updated updates use using version
        wednesday week weekly without year years yet""",
    "search": """arent cant didnt doesnt im isnt ive wont youre""",
    "subject": """access advisory agenda anniversary announcements annual answers article articles
        asked attention autumn beginner beginners beta blog browser bug bugs bulletin call careers
        change changelog changes checking christmas community conference contact customers d denied
        developer developers discussion don downtime enable end error event events fall faq favorite
        feature features feedback final fix fixes forbidden found frequently general go goodbye
        happy highlights hiring holidays home important improvements incident interesting isn job
        join latest learning lessons link links list ll loading log login look looking m maintenance
        major meeting meetup merry message minor minutes moment morning news night notes notice open
        outage page papers patch performance personal planned plans policy post posts press privacy
        product programming progress project projects quarter quarterly questions quick random read
        reading recap report required results retrospective review roadmap s scheduled security
        series service services sign site software soon spring stable start started state status
        summary summer survey t team terms thank thread time tips tonight tricks unavailable
        untitled upcoming users v ve wait webinar website weekend welcome winter work working world
        wrap""",
    "terms": """above across against almost already always among announced announces another anyone
        anything apr aren't around audio aug away became become becomes behind below better between
        beyond can't cannot com comes con couldn't create creating das de dec der des didn't die
        doesn't don't done du during easy eight either el else em en enough ep et even ever every
        everyone everything feb few five four free great guys hasn't haven't hey however i'd i'll
        i'm i've inside instead introduces isn't itself jan jul jun know la las launched launches le
        least les less lets los makes many mar maybe might months must myself need needs never nine
        nobody nothing nov oct often once onto others para pdf per por psa pt que really said says
        second sep sept seven shall shouldn't simple since six slides someone something take takes
        ten they're think third though three til tomorrow toward towards try trying um uma un und
        under une upon used uses versus via video vol volume vs want wasn't way ways we'll we're
        we've weeks whether whose within won't write writing written wrote yesterday you'll you're
        you've yourself""",
}

UNSEARCHED, NO_TERM, NO_SUBJECT = (
    frozenset(" ".join(words for jobs, words in _IGNORED_BY.items() if job in jobs).split())
    for job in ("search", "terms", "subject")
)
