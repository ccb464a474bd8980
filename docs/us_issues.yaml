# An example dictionary of ten issues in US politics. See topics.md.
# A language model wrote it, and it has not been validated against posts labelled by people.
# Each list aims to include the wording of both sides.
abortion: [abortion*, pro-life, pro-choice, unborn, roe v*, planned parenthood, reproductive,
  hyde amendment, right to life, right to choose]
climate and energy: [climate, global warming, emissions, carbon, fossil fuel*, renewable*,
  clean energy, energy independence, green new deal, keystone, fracking, drilling, natural gas, solar]
COVID-19: [covid*, coronavirus*, pandemic*, vaccin*, masks, lockdown*, social distancing]
education: [teacher*, student loan*, student debt, school choice, public school*, charter school*,
  tuition, pell grant*, classroom*, education]
elections: [voting rights, voter*, ballot*, election*, gerrymander*, campaign finance]
guns: [gun, guns, firearm*, second amendment, 2nd amendment, "#2a", background checks,
  assault weapon*, mass shooting*, nra, "#gun*"]
health care: [health care, healthcare, obamacare, affordable care act, aca, medicare*, medicaid,
  health insurance, prescription drug*, pre-existing condition*]
immigration: [immigra*, migrant*, border*, asylum, daca, dreamers, deport*, undocumented,
  illegal alien*, refugee*]
taxes and budget: [tax, taxes, taxation, "#tax*", irs, deficit*, national debt, debt ceiling,
  debt limit, federal budget]
veterans: [veteran*, gi bill, servicemember*, service member*, purple heart, gold star]
