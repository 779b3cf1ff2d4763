# What the simulated hospital's clinicians write, order and prescribe. A model wrote these lists to be plausible; they
# are not clinical guidance. Words are separated by spaces and all else by commas, the commonest first.
# A lab is raised by the condition unless a minus comes before it. `ccs` marks the 40 conditions of the SS3M paper,
# whose prevalences come from its Table 3. The others are in the records but nobody labels them.

# Conditions of one system go together, and share its vocabulary.
systems:
  heart: {words: cardiac echo ekg chest cardiology telemetry ventricular pressure murmur systolic, labs: "Troponin T, Creatine Kinase, -Magnesium", drugs: "Metoprolol, Aspirin, Atorvastatin, Lisinopril"}
  lung: {words: respiratory oxygen cough dyspnea cxr breath sputum saturation lobe pulmonary, labs: "-pO2, pCO2, -pH", drugs: "Albuterol, Ipratropium, Guaifenesin"}
  infection: {words: fever culture antibiotics leukocytosis infection febrile chills source growth sensitivities, labs: "White Blood Cells, Neutrophils, Bands", drugs: "Vancomycin, Piperacillin-Tazobactam, Cefepime"}
  brain: {words: neuro head mental mri neurology weakness cranial speech pupils gait, labs: "Osmolality, -Sodium", drugs: "Levetiracetam, Labetalol, Famotidine"}
  gut: {words: abdominal nausea vomiting liver npo bowel distended epigastric tenderness stool, labs: "ALT, AST, Bilirubin, -Albumin", drugs: "Pantoprazole, Ondansetron, Metronidazole"}
  injury: {words: trauma fall fracture collision collar surgery scan pelvis ortho rehab, labs: "Ethanol, Amylase, -Hematocrit", drugs: "Hydromorphone, Oxycodone, Cefazolin"}
  blood: {words: transfusion bleeding units hematology hct anticoagulation oncology smear bruising counts, labs: "-Hemoglobin, INR, PTT", drugs: "Heparin, Ferrous Sulfate, Folic Acid"}
  kidney: {words: renal urine fluids electrolytes nephrology output metabolic dose baseline acidosis, labs: "Creatinine, Urea Nitrogen, Potassium", drugs: "Sodium Bicarbonate, Calcium Gluconate, Insulin"}
  mind: {words: psychiatry anxiety social agitation sitter counseling insomnia safety affect abuse, labs: "Ethanol, Benzodiazepine Screen", drugs: "Lorazepam, Quetiapine, Nicotine Patch"}

conditions:
  - {ccs: 157, prevalence: 0.205, system: kidney, codes: "5849, 5845", words: aki creatinine prerenal atn oliguria fena casts nephrotoxins, labs: "Creatinine, Urea Nitrogen, -Urine Sodium", drugs: "Furosemide, Sodium Polystyrene"}
  - {ccs: 109, prevalence: 0.0841, system: brain, codes: "43491, 431", words: stroke infarct mca aphasia hemorrhage droop tpa carotid, labs: "Cholesterol, Hemoglobin A1c", drugs: "Nicardipine, Clopidogrel, Mannitol"}
  - {ccs: 100, prevalence: 0.117, system: heart, codes: "41071, 41041", words: nstemi stemi catheterization stent lad troponin infarction rca, labs: "Troponin T, CK-MB, Creatine Kinase", drugs: "Clopidogrel, Eptifibatide, Nitroglycerin"}
  - {ccs: 60, prevalence: 0.0869, system: blood, codes: "2851", words: anemia prbc loss hematoma transfused drop bleeding, labs: "-Hematocrit, -Hemoglobin, Reticulocytes", drugs: "Ferrous Sulfate, Calcium Gluconate"}
  - {ccs: 660, prevalence: 0.0866, system: mind, codes: "30391, 29181", words: alcohol withdrawal ciwa etoh drinks tremor vodka detox, labs: "Ethanol, AST, MCV", drugs: "Thiamine, Diazepam, Folic Acid"}
  - {ccs: 115, prevalence: 0.0441, system: heart, codes: "4414, 44101", words: aneurysm aortic dissection graft endovascular ascending cta repair, labs: "-Fibrinogen, Lactate", drugs: "Esmolol, Nitroprusside, Labetalol"}
  - {ccs: 129, prevalence: 0.0706, system: lung, codes: "5070", words: aspiration swallow dysphagia pneumonitis thickened emesis infiltrate, labs: "White Blood Cells, -pO2", drugs: "Metronidazole, Clindamycin"}
  - {ccs: 128, prevalence: 0.0634, system: lung, codes: "49390, 49392", words: asthma wheezing inhaler bronchospasm nebs peak exacerbation, labs: "Eosinophils", drugs: "Montelukast, Fluticasone, Albuterol"}
  - {ccs: 3, prevalence: 0.0863, system: infection, codes: "04111, 04104", words: mrsa staph enterococcus coli pseudomonas gram cocci, labs: "Vancomycin Level, C-Reactive Protein", drugs: "Linezolid, Nafcillin, Vancomycin"}
  - {ccs: 107, prevalence: 0.0339, system: heart, codes: "4275, 42741", words: arrest cpr pea rosc defibrillation cooling anoxic, labs: "Lactate, -pH, Troponin T", drugs: "Epinephrine, Amiodarone, Atropine"}
  - {ccs: 106, prevalence: 0.321, system: heart, codes: "42731, 42732", words: fibrillation atrial afib rvr flutter cardioversion irregular pacemaker, labs: "INR, Digoxin Level", drugs: "Amiodarone, Diltiazem, Warfarin, Digoxin"}
  - {ccs: 158, prevalence: 0.104, system: kidney, codes: "5859, 5856", words: ckd dialysis esrd fistula creatinine hemodialysis insufficiency, labs: "Creatinine, Phosphate, Parathyroid Hormone", drugs: "Sevelamer, Epoetin Alfa, Calcitriol"}
  - {ccs: 127, prevalence: 0.117, system: lung, codes: "496, 49121", words: copd emphysema smoker wheezing nebs exacerbation bipap, labs: "pCO2, Bicarbonate", drugs: "Tiotropium, Prednisone, Azithromycin"}
  - {ccs: 62, prevalence: 0.109, system: blood, codes: "2875, 2869", words: thrombocytopenia coagulopathy platelets ffp dic petechiae, labs: "-Platelets, INR, -Fibrinogen", drugs: "Phytonadione, Argatroban"}
  - {ccs: 108, prevalence: 0.241, system: heart, codes: "4280, 42833", words: chf diuresis edema ejection overload orthopnea jvp crackles, labs: "NT-proBNP, Urea Nitrogen", drugs: "Furosemide, Carvedilol, Spironolactone"}
  - {ccs: 234, prevalence: 0.0409, system: injury, codes: "86121, 86500", words: splenic contusion laceration rib hemothorax laparotomy blunt, labs: "-Hematocrit, Lactate", drugs: "Bupivacaine, Morphine"}
  - {ccs: 653, prevalence: 0.0703, system: brain, codes: "2930, 29420", words: dementia delirium confusion alzheimer disoriented memory agitation, labs: "-Vitamin B12, Sodium", drugs: "Haloperidol, Donepezil, Olanzapine"}
  - {ccs: 50, prevalence: 0.0757, system: kidney, codes: "25060, 25013", words: neuropathy dka diabetes retinopathy gastroparesis gap ulcer, labs: "Glucose, Hemoglobin A1c, Ketones", drugs: "Insulin Glargine, Gabapentin, Insulin"}
  - {ccs: 83, prevalence: 0.0643, system: brain, codes: "34590, 78039", words: seizure eeg epilepsy postictal tonic clonic epilepticus, labs: "Phenytoin Level, Valproate Level", drugs: "Phenytoin, Levetiracetam, Lorazepam"}
  - {ccs: 153, prevalence: 0.0686, system: gut, codes: "5789, 5781", words: melena egd endoscopy hematemesis colonoscopy varices ulcer bleeding, labs: "-Hematocrit, Urea Nitrogen", drugs: "Pantoprazole, Octreotide, Sucralfate"}
  - {ccs: 96, prevalence: 0.151, system: heart, codes: "4241, 4240", words: valve stenosis mitral regurgitation aortic avr bioprosthetic, labs: "INR, -Fibrinogen", drugs: "Warfarin, Milrinone, Furosemide"}
  - {ccs: 6, prevalence: 0.0467, system: gut, codes: "07054, 5733", words: hepatitis hcv cirrhosis ascites viral transaminitis jaundice, labs: "ALT, Bilirubin, Hepatitis C Antibody", drugs: "Lactulose, Rifaximin, Nadolol"}
  - {ccs: 233, prevalence: 0.0633, system: injury, codes: "85221, 85201", words: subdural subarachnoid neurosurgery hematoma midline craniotomy contusion gcs, labs: "Phenytoin Level, Osmolality", drugs: "Phenytoin, Mannitol"}
  - {ccs: 657, prevalence: 0.101, system: mind, codes: "311, 29680", words: depression bipolar mood suicidal depressed overdose, labs: "Lithium Level", drugs: "Citalopram, Sertraline, Trazodone"}
  - {ccs: 4, prevalence: 0.0327, system: infection, codes: "1120, 1179", words: yeast candida thrush fungal aspergillus fungemia, labs: "Beta-Glucan, -Lymphocytes", drugs: "Fluconazole, Nystatin, Micafungin"}
  - {ccs: 235, prevalence: 0.0283, system: injury, codes: "8730, 87342", words: laceration scalp sutures staples facial plastics wound, labs: "Ethanol", drugs: "Bacitracin, Tetanus Toxoid"}
  - {ccs: 152, prevalence: 0.0283, system: gut, codes: "5770, 5771", words: pancreatitis ercp pseudocyst gallstone necrotizing lipase, labs: "Lipase, Amylase, Triglycerides", drugs: "Meropenem, Pancrelipase"}
  - {ccs: 82, prevalence: 0.0248, system: brain, codes: "34290, 3441", words: hemiparesis paraplegia hemiplegia wheelchair spasticity flaccid, labs: "-Albumin", drugs: "Baclofen, Tizanidine"}
  - {ccs: 118, prevalence: 0.0584, system: blood, codes: "45340, 4538", words: dvt thrombus venous filter doppler clot swelling, labs: "PTT, D-Dimer", drugs: "Enoxaparin, Warfarin, Heparin"}
  - {ccs: 130, prevalence: 0.0949, system: lung, codes: "5119, 5180", words: effusion pleural pneumothorax atelectasis thoracentesis tube collapse, labs: "Pleural Protein, LDH", drugs: "Lidocaine, Furosemide"}
  - {ccs: 122, prevalence: 0.133, system: lung, codes: "486, 4829", words: pneumonia consolidation infiltrate opacity productive rhonchi legionella, labs: "White Blood Cells, Legionella Antigen", drugs: "Levofloxacin, Ceftriaxone, Azithromycin"}
  - {ccs: 103, prevalence: 0.0635, system: lung, codes: "41519, 4168", words: embolism hypertension pulmonale strain cta tricuspid, labs: "D-Dimer, NT-proBNP", drugs: "Sildenafil, Heparin"}
  - {ccs: 131, prevalence: 0.219, system: lung, codes: "51881, 51884", words: intubated ventilator hypoxia peep extubation ards tracheostomy bipap, labs: "-pO2, pCO2, -pH", drugs: "Propofol, Fentanyl, Chlorhexidine"}
  - {ccs: 42, prevalence: 0.0611, system: blood, codes: "1977, 1985", words: metastatic chemotherapy cancer radiation lesions palliative mass, labs: "CEA, Alkaline Phosphatase, LDH", drugs: "Dexamethasone, Morphine"}
  - {ccs: 2, prevalence: 0.136, system: infection, codes: "0389, 03842", words: sepsis bacteremia septic hypotension lactate resuscitation, labs: "Lactate, Bands, Cortisol", drugs: "Norepinephrine, Meropenem, Vancomycin"}
  - {ccs: 249, prevalence: 0.0801, system: infection, codes: "78552, 78551", words: shock pressors hypotension cardiogenic levophed cvp hypoperfusion, labs: "Lactate, -Bicarbonate, Cortisol", drugs: "Norepinephrine, Vasopressin, Dopamine"}
  - {ccs: 205, prevalence: 0.0301, system: injury, codes: "7242, 72402", words: lumbar laminectomy disc spinal stenosis fusion radiculopathy, labs: "Sedimentation Rate", drugs: "Cyclobenzaprine, Gabapentin, Oxycodone"}
  - {ccs: 661, prevalence: 0.0448, system: mind, codes: "30560, 30401", words: cocaine heroin polysubstance ivdu opioid overdose withdrawal, labs: "Opiate Screen, Cocaine Screen", drugs: "Methadone, Naloxone, Clonidine"}
  - {ccs: 48, prevalence: 0.103, system: kidney, codes: "2449, 24290", words: hypothyroidism thyroid tsh goiter nodule, labs: "TSH, -Free T4", drugs: "Levothyroxine, Methimazole"}
  - {ccs: 159, prevalence: 0.105, system: infection, codes: "5990, 59080", words: uti urinalysis dysuria foley pyuria coli pyelonephritis, labs: "Urine Leukocytes, Urine Nitrite", drugs: "Ciprofloxacin, Ceftriaxone, Nitrofurantoin"}
  - {prevalence: 0.45, system: heart, codes: "4019", words: hypertension htn hypertensive antihypertensives, labs: "Cholesterol", drugs: "Amlodipine, Hydrochlorothiazide, Lisinopril"}
  - {prevalence: 0.28, system: heart, codes: "41401", words: coronary cabg bypass angina sternotomy lad graft, labs: "Cholesterol, CK-MB", drugs: "Aspirin, Simvastatin, Nitroglycerin"}
  - {prevalence: 0.2, system: kidney, codes: "25000", words: diabetes fingersticks sliding hyperglycemia, labs: "Glucose, Hemoglobin A1c", drugs: "Metformin, Glipizide, Insulin"}
  - {prevalence: 0.14, system: gut, codes: "53081", words: gerd reflux heartburn hiatal hernia, labs: "-Magnesium", drugs: "Omeprazole, Ranitidine"}
  - {prevalence: 0.06, system: lung, codes: "32723", words: apnea cpap obesity osa snoring, labs: "Bicarbonate", drugs: "Modafinil"}
  - {prevalence: 0.05, system: infection, codes: "6826", words: cellulitis erythema abscess debridement wound, labs: "C-Reactive Protein, Sedimentation Rate", drugs: "Cephalexin, Clindamycin"}
  - {prevalence: 0.04, system: kidney, codes: "2749", words: gout joint flare toe arthritis, labs: "Uric Acid", drugs: "Allopurinol, Colchicine"}
  - {prevalence: 0.04, system: injury, codes: "82021", words: hip femur orif nail arthroplasty osteoporosis, labs: "-Vitamin D", drugs: "Enoxaparin, Alendronate"}

# What every patient gets.
routine:
  words: >-
    patient history admission pain daily stable normal blood hospital discharge exam noted started continued given
    left right plan denies tablet care home improved acute chronic clear soft regular rate rhythm alert oriented
    family transferred presented monitor follow status floor unit morning night diet tolerating ambulating afebrile
    vitals labs imaging consult recommended unremarkable mild moderate severe bilateral extremities warm pulses
    allergies medications prior recent week symptoms course team overnight access prophylaxis disposition physical
    therapy nutrition intact negative positive likely setting held resumed outpatient appointment primary
  labs: >-
    Hematocrit, Potassium, Sodium, Creatinine, Urea Nitrogen, Glucose, Platelets, White Blood Cells, Hemoglobin, Chloride,
    Bicarbonate, Magnesium, Anion Gap, MCV, Calcium, Phosphate, INR, PTT, pH, pO2, pCO2, Lactate, ALT, AST, Albumin
  drugs: >-
    Sodium Chloride 0.9%, Acetaminophen, Potassium Chloride, Heparin, Docusate, Insulin, Magnesium Sulfate, Dextrose 5%,
    Senna, Pantoprazole, Morphine, Metoprolol, Bisacodyl, Furosemide, Ondansetron

# Each service has a template, which has nothing to do with what its patients have.
boilerplate:
  - "Attending attestation: I saw and examined the patient and agree with the resident.\nSigned by [**Name 412**]"
  - "Code status: full. Communication: health care proxy, [**Telephone 88**].\nRestraints: not applicable"
  - "Review of systems: denies fever, cough, chest pain, melena, dysuria, seizure, depression"
  - "ICU checklist: lines reviewed, sedation holiday, DVT prophylaxis, stress ulcer prophylaxis, aspiration precautions"
  - "Return if you notice \"warning signs\" such as bleeding, swelling or confusion.\nDictated on [**2150-1-1**]"
  - "Total time spent: 35 minutes. Electronically signed, protected section, addendum entered by [**Name 7**]"

# The long tail of the vocabulary is every place + root + ending. Most of these are not real words.
coinage:
  places: peri endo epi hyper hypo intra para sub supra trans retro inter pre post poly micro macro hemi neo dys pan extra
  roots: >-
    cardi nephr hepat gastr neur angi arthr oste derm my pneum bronch cyst col enter rhin ot phleb splen thyr aden chondr
    crani encephal gloss hemat lapar laryng lymph mast myel pleur proct ten thorac trache
  endings: itis osis algia ectomy otomy opathy oplasty oscopy ogram oma ic al ocele olysis omegaly orrhea opexy ogenic
