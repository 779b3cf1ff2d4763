# What records tend to hold for common conditions: a group's names, then a condition's names, then related terms.
# A name in capitals is an abbreviation that users type. It counts in records only if it is also a related term.
# Model-written from general medical knowledge, and reviewed by no clinician. It gives hints, never definitions.
cardiovascular disease, heart disease:
  heart failure, congestive heart failure, cardiac failure, HF, CHF: chf, hfref, hfpef, cardiomyopathy, ejection fraction, systolic dysfunction, pulmonary edema, orthopnea, bnp, probnp, natriuretic, diuretic, diuresis, furosemide, lasix, bumetanide, bumex, torsemide, spironolactone, carvedilol, coreg, sacubitril, entresto, milrinone, dobutamine
  myocardial infarction, heart attack, acute coronary syndrome, MI, AMI, ACS: stemi, nstemi, troponin, ckmb, creatine kinase mb, st elevation, cardiac catheterization, coronary angiography, pci, angioplasty, stent, aspirin, clopidogrel, plavix, ticagrelor, brilinta, prasugrel, eptifibatide, bivalirudin, nitroglycerin, atorvastatin
  coronary artery disease, ischemic heart disease, angina, CAD, IHD: cad, atherosclerosis, coronary, cabg, stent, stress test, aspirin, clopidogrel, nitroglycerin, isosorbide, ranolazine, metoprolol, statin, atorvastatin
  atrial fibrillation, atrial flutter, cardiac arrhythmia, AF, AFIB: afib, dysrhythmia, tachycardia, cardioversion, ablation, antiarrhythmic, amiodarone, cordarone, diltiazem, cardizem, digoxin, lanoxin, sotalol, flecainide, adenosine, metoprolol, warfarin, coumadin, apixaban, eliquis, rivaroxaban, dabigatran
  heart block, conduction disorder, bradycardia: pacemaker, pacing, bundle branch, atrioventricular block, sick sinus, atropine
  cardiac arrest, ventricular fibrillation: cpr, cardiopulmonary resuscitation, defibrillation, asystole, pulseless, rosc, therapeutic hypothermia, epinephrine, amiodarone, mechanical ventilation
  hypertension, high blood pressure, HTN: htn, hypertensive, antihypertensive, lisinopril, enalapril, ramipril, losartan, valsartan, amlodipine, norvasc, nifedipine, hydrochlorothiazide, chlorthalidone, hydralazine, labetalol, atenolol, clonidine, nicardipine
  hypotension, low blood pressure: hypotensive, orthostatic, fluid bolus, midodrine, fludrocortisone, vasopressor, phenylephrine
  shock, circulatory failure: hypotension, vasopressor, norepinephrine, levophed, vasopressin, phenylephrine, dopamine, epinephrine, inotrope, fluid resuscitation, lactate high, central venous catheter, arterial line
  heart valve disease, aortic stenosis, mitral regurgitation: valve, valvular, murmur, valve replacement, tavr, annuloplasty, echocardiogram
  endocarditis, myocarditis, pericarditis: vegetation, pericardial, tamponade, pericardiocentesis, transesophageal, colchicine
  peripheral vascular disease, peripheral artery disease, PVD, PAD: claudication, limb ischemia, femoral bypass, endarterectomy, gangrene, amputation, cilostazol
  aortic aneurysm, aortic dissection, AAA: aneurysm, endovascular, aortic graft, esmolol
  deep vein thrombosis, venous thromboembolism, DVT, VTE: dvt, phlebitis, thrombus, venous doppler, dimer, cava filter, anticoagulant, heparin, enoxaparin, warfarin, apixaban, rivaroxaban
  pulmonary embolism, PE: embolus, ct angiography, perfusion scan, dimer, thrombolytic, cava filter, anticoagulant, heparin, enoxaparin, warfarin, apixaban, rivaroxaban
  pulmonary hypertension, cor pulmonale: right ventricular, sildenafil, bosentan, epoprostenol, treprostinil
respiratory disease, lung disease:
  asthma: asthmatic, wheezing, bronchospasm, inhaler, bronchodilator, albuterol, salbutamol, ventolin, montelukast, singulair, fluticasone, budesonide, salmeterol, advair, symbicort, prednisone, methylprednisolone
  chronic obstructive pulmonary disease, emphysema, chronic bronchitis, COPD: copd, bronchodilator, nebulizer, albuterol, ipratropium, duoneb, tiotropium, spiriva, advair, symbicort, prednisone, methylprednisolone, solumedrol, hypercapnia, pco2 high, bipap, smoker
  pneumonia, lower respiratory tract infection: infiltrate, consolidation, sputum, cough, pneumococcal, legionella, ceftriaxone, rocephin, azithromycin, zithromax, levofloxacin, levaquin, cefepime, piperacillin, zosyn, vancomycin
  aspiration pneumonia, aspiration pneumonitis: aspiration, dysphagia, swallow, suctioning, bronchoscopy, clindamycin, sulbactam, unasyn, piperacillin, zosyn, metronidazole
  respiratory failure, acute respiratory distress syndrome, ARDS: ards, hypoxemia, hypoxia, hypercapnia, intubation, endotracheal, mechanical ventilation, ventilator, peep, bipap, cpap, tracheostomy, fio2, pco2 high, propofol, chlorhexidine
  pleural effusion, pneumothorax: pleural, pleurisy, empyema, hemothorax, atelectasis, thoracentesis, chest tube, thoracostomy, pleurodesis
  interstitial lung disease, pulmonary fibrosis, sarcoidosis, ILD: honeycombing, granuloma, pirfenidone, nintedanib
  sleep apnea, OSA: osa, snoring, cpap, polysomnography
  influenza, flu: oseltamivir, tamiflu, fever, cough, myalgia
  covid-19, coronavirus infection: covid, sars, remdesivir, paxlovid, nirmatrelvir, dexamethasone, tocilizumab
  cystic fibrosis, bronchiectasis: sweat chloride, pseudomonas, dornase, tobramycin, ivacaftor, pancrelipase
digestive disease, gastrointestinal disease:
  gastrointestinal bleeding, gastrointestinal hemorrhage: gi bleed, melena, hematemesis, hematochezia, varices, endoscopy, esophagogastroduodenoscopy, colonoscopy, transfusion, packed red, hemoglobin low, pantoprazole, protonix, octreotide
  peptic ulcer, gastritis: duodenal, gastric, helicobacter, pylori, dyspepsia, omeprazole, pantoprazole, sucralfate
  gastroesophageal reflux, esophageal disorder, GERD: gerd, heartburn, esophagitis, barrett, dysphagia, omeprazole, pantoprazole, esomeprazole, famotidine, ranitidine
  liver disease, cirrhosis, hepatic failure: ascites, jaundice, varices, portal hypertension, paracentesis, bilirubin high, ammonia, aminotransferase high, lactulose, rifaximin, spironolactone, nadolol
  viral hepatitis, hepatitis B, hepatitis C: hbv, hcv, hbsag, aminotransferase high, entecavir, tenofovir, sofosbuvir, ribavirin
  pancreatitis: pancreatic, lipase, amylase, pseudocyst, ercp
  gallstones, biliary disease, cholecystitis: cholelithiasis, cholangitis, gallbladder, bile duct, cholecystectomy, ercp, ursodiol
  inflammatory bowel disease, Crohn disease, ulcerative colitis, IBD: ileitis, colitis, calprotectin, colectomy, mesalamine, sulfasalazine, infliximab, vedolizumab, azathioprine
  bowel obstruction, ileus: volvulus, adhesions, distension, nasogastric, laparotomy
  appendicitis, peritonitis: appendix, appendectomy, perforation, abdominal abscess
  diverticulitis, diverticulosis: diverticular, sigmoid, colonoscopy
  hernia: inguinal, umbilical, herniorrhaphy, mesh
  gastroenteritis, intestinal infection: diarrhea, difficile, salmonella, stool culture, metronidazole, fidaxomicin
kidney disease, urinary tract disease, urological disease:
  acute kidney injury, acute renal failure, AKI: aki, tubular necrosis, oliguria, creatinine high, bun high, urea high, potassium high, nephrology, dialysis, hemodialysis, cvvh
  chronic kidney disease, end-stage renal disease, chronic renal failure, CKD, ESRD: ckd, esrd, creatinine high, bun high, urea high, phosphate high, nephrology, dialysis, hemodialysis, kidney transplant, sevelamer, renvela, calcitriol, cinacalcet, epoetin, darbepoetin
  glomerulonephritis, nephrotic syndrome: nephritis, nephropathy, proteinuria, glomerular, renal biopsy
  urinary tract infection, pyelonephritis, cystitis, UTI: uti, urosepsis, dysuria, pyuria, urine culture, nitrite, ceftriaxone, ciprofloxacin, levofloxacin, nitrofurantoin, trimethoprim, bactrim
  kidney stones, urolithiasis: nephrolithiasis, calculus, ureteral, hydronephrosis, lithotripsy, ureteroscopy, flank
  benign prostatic hyperplasia, urinary retention, BPH: bph, prostate, turp, nocturia, tamsulosin, flomax, finasteride
  urinary incontinence, overactive bladder: bladder, urodynamic, cystoscopy, urethral sling, oxybutynin, mirabegron
  erectile dysfunction, testicular disorder: impotence, penile, scrotal, testis, hydrocele, varicocele, sildenafil, tadalafil
pregnancy complication, gynecological disease:
  pregnancy, childbirth: pregnant, gestation, prenatal, trimester, fetal, labor, cesarean, postpartum, placenta, oxytocin
  preeclampsia, eclampsia: gestational hypertension, proteinuria, hellp, magnesium sulfate, labetalol
  miscarriage, ectopic pregnancy: abortion, curettage, hcg, misoprostol
  endometriosis, uterine fibroids, menstrual disorder: leiomyoma, menorrhagia, dysmenorrhea, amenorrhea, uterus, hysterectomy, hysteroscopy
  infertility, polycystic ovary syndrome: ovulation, ovarian cyst, ivf, sperm, clomiphene
  menopause: postmenopausal, hot flashes, estradiol, estrogen
newborn disorder, congenital disorder:
  premature birth, low birth weight: preterm, neonatal, newborn, infant, nicu, surfactant, apgar, phototherapy
  congenital malformation, birth defect: congenital, anomaly, atresia, cleft, septal defect, tetralogy, spina bifida, trisomy
endocrine disease:
  diabetes mellitus, type 2 diabetes, DM, T2D, T2DM: diabetic, t2dm, niddm, hyperglycemia, glucose high, a1c, hba1c, metformin, glipizide, glyburide, glimepiride, sitagliptin, empagliflozin, liraglutide, semaglutide, pioglitazone, insulin, glargine, lantus, lispro, humalog, novolog
  type 1 diabetes, diabetic ketoacidosis, T1D, T1DM, DKA: t1dm, iddm, dka, ketones, hydroxybutyrate, anion gap high, glucose high, bicarbonate low, insulin, insulin pump, glargine, lispro
  diabetes insipidus: polyuria, desmopressin, ddavp, sodium high
  hypoglycemia: glucose low, dextrose, glucagon
  hypothyroidism, thyroid disorder: thyroid, hashimoto, tsh, thyroxine, levothyroxine, synthroid, liothyronine
  hyperthyroidism, thyrotoxicosis: thyroid, graves, goiter, tsh low, thyroidectomy, methimazole, propylthiouracil
  adrenal insufficiency, Cushing syndrome, pituitary disorder: addison, adrenal, cortisol, acth, prolactin, acromegaly, hydrocortisone, fludrocortisone
  hyperparathyroidism, hypercalcemia: parathyroid, pth, calcium high, cinacalcet
metabolic disease, nutritional disorder:
  hyperlipidemia, high cholesterol, lipid disorder: dyslipidemia, hypercholesterolemia, ldl, triglycerides, statin, atorvastatin, lipitor, simvastatin, zocor, rosuvastatin, pravastatin, ezetimibe, fenofibrate
  obesity, overweight: obese, bmi, bariatric, gastric bypass, gastrectomy, phentermine
  malnutrition, vitamin deficiency: cachexia, albumin low, parenteral nutrition, tube feeding, dietitian, thiamine, cyanocobalamin
  electrolyte disorder, dehydration: hyponatremia, hypernatremia, hypokalemia, hyperkalemia, acidosis, alkalosis, hypovolemia, sodium low, sodium high, potassium low, potassium high, kayexalate
blood disease, hematological disorder:
  anemia, iron deficiency: anemic, hemoglobin low, hgb low, hematocrit low, ferritin, reticulocyte, transfusion, packed red, ferrous, iron, folic, epoetin
  blood loss, hemorrhage: bleeding, hematoma, hemoglobin low, hgb low, hematocrit low, transfusion, packed red, tranexamic
  coagulopathy, bleeding disorder, thrombocytopenia: hemophilia, purpura, platelet low, inr high, ptt high, fibrinogen, frozen plasma, platelet transfusion, cryoprecipitate, phytonadione
  neutropenia, white blood cell disorder: leukopenia, leukocytosis, pancytopenia, neutrophils low, filgrastim
  sickle cell disease, thalassemia: hemoglobinopathy, hemolysis, occlusive crisis, reticulocyte, hydroxyurea
cancer, neoplasm, malignant tumor:
  metastatic cancer, secondary malignancy: metastasis, metastases, carcinoma, oncology, chemotherapy, radiotherapy, palliative
  breast cancer: mastectomy, lumpectomy, mammogram, ductal carcinoma, her2, tamoxifen, anastrozole, letrozole, trastuzumab
  lung cancer: nsclc, bronchogenic, lung nodule, lung mass, lobectomy, carboplatin, pemetrexed, osimertinib
  colorectal cancer, colon cancer, CRC: adenocarcinoma, polyp, colectomy, cea, fluorouracil, oxaliplatin, capecitabine
  prostate cancer: psa, gleason, prostatectomy, leuprolide, bicalutamide, abiraterone
  ovarian cancer: ovary, oophorectomy, omentectomy, debulking, ca 125, carboplatin, paclitaxel
  cervical cancer: cervix, hpv, colposcopy, conization, brachytherapy, cisplatin
  endometrial cancer, uterine cancer: endometrium, uterus, hysterectomy, postmenopausal bleeding
  pancreatic cancer, liver cancer, stomach cancer: hepatocellular, cholangiocarcinoma, whipple, gastrectomy, fetoprotein, gemcitabine, sorafenib
  bladder cancer, kidney cancer: urothelial, renal cell, hematuria, cystectomy, nephrectomy
  skin cancer, melanoma: basal cell, squamous cell, mohs, nevus
  brain tumor: glioma, glioblastoma, meningioma, craniotomy, temozolomide, dexamethasone
  leukemia: myeloid, lymphoblastic, blasts, bone marrow, cytarabine, imatinib
  lymphoma, multiple myeloma: hodgkin, lymphadenopathy, paraprotein, rituximab, bortezomib, lenalidomide
infectious disease, infection:
  sepsis, septicemia, septic shock: septic, bacteremia, blood culture, lactate high, procalcitonin, bands high, antibiotic, antibacterial, vancomycin, piperacillin, zosyn, cefepime, meropenem, norepinephrine, vasopressor
  bacterial infection: staphylococcus, streptococcus, mrsa, coli, pseudomonas, klebsiella, abscess, culture, antibiotic
  viral infection: virus, herpes, zoster, cytomegalovirus, epstein, measles, acyclovir, valacyclovir, ganciclovir
  fungal infection, mycosis: candida, candidiasis, aspergillus, cryptococcus, fluconazole, nystatin, micafungin, amphotericin
  parasitic infection, malaria: plasmodium, helminth, toxoplasma, leishmania, schistosoma, giardia, chloroquine, artemether, albendazole, ivermectin
  HIV infection, AIDS: hiv, antiretroviral, cd4, viral load, pneumocystis, tenofovir, emtricitabine, dolutegravir, ritonavir
  tuberculosis, TB: mycobacterium, quantiferon, isoniazid, rifampin, ethambutol, pyrazinamide
  sexually transmitted infection: chlamydia, gonorrhea, syphilis, trichomonas
  meningitis, encephalitis: lumbar puncture, csf, meningeal, ceftriaxone, acyclovir
neurological disease, nervous system disorder:
  stroke, cerebrovascular disease, cerebral infarction, CVA: cva, tia, hemiparesis, aphasia, nihss, carotid, thrombectomy, thrombolytic, alteplase, tpa, head ct, brain mri, neurology, aspirin, clopidogrel
  intracranial hemorrhage, subarachnoid hemorrhage: intracerebral, subdural, craniotomy, ventriculostomy, neurosurgery, head ct, nimodipine, nicardipine, mannitol
  epilepsy, seizure, convulsions: epileptic, postictal, eeg, anticonvulsant, levetiracetam, keppra, phenytoin, dilantin, fosphenytoin, valproate, lamotrigine, carbamazepine, lacosamide, lorazepam
  dementia, Alzheimer disease, cognitive impairment: memory loss, mmse, donepezil, aricept, memantine, namenda, rivastigmine
  delirium, encephalopathy, confusion: confused, disoriented, altered mental, agitation, restraints, haloperidol, haldol, quetiapine, seroquel, dexmedetomidine
  Parkinson disease: parkinsonism, bradykinesia, rigidity, tremor, levodopa, carbidopa, sinemet, ropinirole, pramipexole
  multiple sclerosis, MS: demyelinating, optic neuritis, oligoclonal, glatiramer, natalizumab, ocrelizumab
  peripheral neuropathy: neuropathic, numbness, tingling, emg, carpal tunnel, gabapentin, pregabalin
  migraine: headache, aura, photophobia, sumatriptan, topiramate
  paralysis, neuromuscular disease: hemiplegia, paraplegia, quadriplegia, palsy, myasthenia, guillain, dystrophy, baclofen
  coma, brain damage: unresponsive, anoxic, glasgow, cerebral edema
mental disorder, psychiatric disorder:
  depression, depressive disorder, mood disorder, MDD: depressed, antidepressant, ssri, phq, psychiatry, sertraline, zoloft, fluoxetine, prozac, citalopram, celexa, escitalopram, lexapro, paroxetine, venlafaxine, duloxetine, bupropion, mirtazapine, trazodone
  bipolar disorder: mania, manic, psychiatry, lithium, valproate, divalproex, lamotrigine, quetiapine
  anxiety, panic disorder, post-traumatic stress disorder: anxious, nervous, panic, ptsd, alprazolam, xanax, clonazepam, lorazepam, buspirone
  schizophrenia, psychosis: psychotic, schizoaffective, hallucinations, delusions, antipsychotic, risperidone, olanzapine, clozapine, aripiprazole, haloperidol
  alcohol use disorder, alcoholism, alcohol withdrawal: alcohol, ethanol, etoh, ciwa, tremens, thiamine, folic, multivitamin, chlordiazepoxide, librium, lorazepam, ativan, diazepam, naltrexone
  substance abuse, drug addiction, opioid use disorder: heroin, cocaine, methamphetamine, toxicology, methadone, buprenorphine, suboxone, naloxone
  smoking, tobacco use: smoker, cigarettes, nicotine, varenicline
  suicide attempt, self-harm: suicidal, overdose, psychiatry, sitter
  attention deficit hyperactivity disorder, autism, ADHD: adhd, autistic, developmental delay, methylphenidate, adderall
  anorexia nervosa, eating disorder: bulimia, purging, binge
musculoskeletal disease, orthopedic disorder:
  osteoarthritis, OA: degenerative joint, knee, hip, arthroplasty, meloxicam, celecoxib, naproxen
  rheumatoid arthritis, RA: synovitis, rheumatology, citrullinated, methotrexate, hydroxychloroquine, leflunomide, etanercept, adalimumab
  gout: uric, urate, tophus, allopurinol, colchicine, febuxostat
  osteoporosis: osteopenia, bone density, dexa, alendronate, zoledronic, denosumab
  spinal disc disease, spondylosis, spinal stenosis: lumbar, vertebral, herniated, radiculopathy, sciatica, laminectomy, discectomy, spinal fusion
  osteomyelitis, septic arthritis: bone infection, debridement, arthrocentesis
  tendon injury, ligament tear, sprain: rotator cuff, meniscus, cruciate, tendinitis, arthroscopy
immune disorder, autoimmune disease:
  systemic lupus erythematosus, connective tissue disease, SLE: lupus, sle, antinuclear, scleroderma, sjogren, vasculitis, hydroxychloroquine, mycophenolate
  allergic reaction, anaphylaxis, hypersensitivity: allergy, hives, urticaria, angioedema, epinephrine, epipen, diphenhydramine, benadryl, antihistamine
  organ transplant, immunodeficiency: allograft, rejection, immunosuppression, immunoglobulin, tacrolimus, cyclosporine, mycophenolate
skin disease:
  cellulitis, skin infection: abscess, erysipelas, drainage, cephalexin, cefazolin, clindamycin
  pressure ulcer, chronic skin ulcer: decubitus, wound care, debridement, collagenase
  psoriasis, eczema, dermatitis: atopic, rash, topical, triamcinolone, clobetasol
  acne, rosacea: isotretinoin, tretinoin, benzoyl
eye disease:
  glaucoma: intraocular pressure, trabeculectomy, latanoprost, timolol, brimonidine, dorzolamide
  cataract: lens, phacoemulsification
  retinopathy, macular degeneration, retinal detachment: retina, macula, vitrectomy, intravitreal, ranibizumab
  conjunctivitis, keratitis, uveitis: cornea, conjunctiva, ocular, ophthalmic
ear nose and throat disease, oral disease:
  otitis media, hearing loss: ear, tympanic, myringotomy, audiogram, cochlear, deafness, tinnitus
  sinusitis, rhinitis: nasal, sinus, turbinate, septoplasty
  pharyngitis, tonsillitis, upper respiratory infection: sore throat, tonsil, adenoid, larynx, tonsillectomy
  dental caries, periodontal disease: tooth, teeth, gingival, mandible, maxillary, oral cavity
injury, trauma, poisoning:
  fracture, hip fracture: fractured, femur, orif, fixation, splint, orthopedics
  traumatic brain injury, head injury, TBI: concussion, subdural, contusion, skull, craniotomy, intracranial pressure, neurosurgery, head ct, mannitol, levetiracetam
  wound, burn: laceration, suture, skin graft, sulfadiazine, tetanus
  drug overdose, poisoning: ingestion, intoxication, toxicity, toxicology, charcoal, naloxone, acetylcysteine
  fall, accident: fell, collision, motor vehicle, blunt
  postoperative complication: dehiscence, anastomotic leak, wound infection, reoperation
symptom:
  fever, pyrexia: febrile, feverish, temperature, temp
  chills, rigors: shivering, shivers
  fatigue: tired, tiredness, exhausted, exhaustion
  weakness, asthenia: weak, debility
  malaise: unwell, sick
  drowsiness, somnolence, lethargy: sleepy, drowsy, lethargic, groggy
  insomnia, sleep disturbance: sleep, sleepless, awake, zolpidem, melatonin
  headache, cephalgia: head pain, headaches
  dizziness, vertigo: dizzy, lightheaded, spinning, meclizine
  syncope, fainting, loss of consciousness: fainted, faint, syncopal, vasovagal, unconscious, unresponsive, passed, collapsed
  numbness, hypoesthesia: numb
  tingling, paresthesia: tingly, pins, needles, prickling
  tremor: shaking, shaky, shakes, trembling
  shortness of breath, dyspnea: breath, breathing, breathless, sob
  cough: coughing, phlegm, benzonatate, guaifenesin
  palpitations, tachycardia: racing, pounding, heartbeat, heart rate
  chest pain: chest tightness, chest pressure, angina
  nausea: nauseous, nauseated, queasy, ondansetron, zofran
  vomiting, emesis: vomit, vomited, threw, throwing, ondansetron, zofran
  diarrhea: loose stools, loperamide
  constipation: laxative, docusate, senna, bisacodyl
  abdominal pain: stomach, belly, abdomen, cramps, epigastric
  loss of appetite, weight loss: appetite, anorexia, eat
  muscle pain, myalgia: muscle, aches, achy, soreness
  joint pain, arthralgia: joint, joints
  back pain: lumbago, backache, lumbar
  chronic pain: analgesic, opioid, oxycodone, nerve block, epidural steroid
  sweating, hyperhidrosis, diaphoresis: sweat, sweats, sweaty, diaphoretic, clammy
  itching, pruritus: itch, itchy
  rash, skin eruption: bumps, spots, blotchy
  redness, erythema, flushing: red, flushed
  swelling, edema: swollen, puffy
  swollen lymph nodes, lymphadenopathy: lymph, nodes, glands
  bruising, contusion, ecchymosis: bruise, bruised
  difficulty swallowing, dysphagia: swallow, swallowing
  loss of smell, anosmia: smell
  altered taste, dysgeusia, ageusia: taste, metallic
  blurred vision, visual impairment: blurry, vision, diplopia
  nosebleed, epistaxis: nasal packing
  runny nose, rhinorrhea: runny, congestion
  pallor: pale
  jaundice, icterus: yellow, bilirubin high
